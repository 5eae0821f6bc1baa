"""How people's opinions moved in America in One Room, and how well the Hegselmann–Krause model predicts it.

python benchmarks/deliberation_people.py FOLDER_OF_AMERICA_IN_ONE_ROOM
"""

import argparse

from persona_test.deliberation._opinion_model import ALPHA, EPSILON, STEPS, america_in_one_room


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--epsilon", type=float, default=EPSILON)
    parser.add_argument("--alpha", type=float, default=ALPHA)
    parser.add_argument("--steps", type=int, default=STEPS)
    options = parser.parse_args()
    found = america_in_one_room(options.data, epsilon=options.epsilon, alpha=options.alpha, steps=options.steps)
    print(f"answers before and after    {sum(found.counts)}")
    print(f"mean move                   {found.mean:.3f}")
    print(f"share unmoved               {found.unmoved:.3f}")
    print(f"alignment with the model    {found.alignment:.3f}")
    print(f"alignment with no movement  {1 - found.mean:.3f}")
    print(f"if they had never moved     {found.frozen:.3f}")


if __name__ == "__main__":
    main()
