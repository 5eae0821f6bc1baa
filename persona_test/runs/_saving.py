"""Makes a run, or some of its checks, the baseline for later ones, and says what that lowers."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec import structs

from persona_test.core.errors import InputError
from persona_test.files.writing import refuse_to_replace, write_text
from persona_test.runs._baseline import Acceptance, Baseline, SavedCheck, load_baseline
from persona_test.runs._check import CheckResult
from persona_test.runs._releases import Releases
from persona_test.runs._run_results import RunResults
from persona_test.runs._schema import GREEN

# One pull request may accept the same check several times before it is merged.
_ACCEPTANCES_KEPT = 5


def refuse_other_files(path: Path) -> None:
    """Raise `InputError` if saving a baseline here would replace a file of another kind."""
    refuse_to_replace(path, "baseline", lambda file: bool(load_baseline(file)))


def save_baseline(
    results: RunResults, path: Path, *, gated_on: Path | None, is_gone: Callable[[SavedCheck], bool]
) -> None:
    """Save all checks. `is_gone` tells a check of the file that no longer exists from one that was left out."""
    refuse_other_files(path)
    old = load_baseline(path) if path.is_file() and path.stat().st_size else Baseline([])
    checks = _scores_of(results.checks)
    if results.red and gated_on and path.exists() and path.samefile(gated_on):
        raise InputError(
            "this run was compared with it and is not green, so the next would pass with the same faults. "
            "Accept a change that you want with --persona-accept NAME"
        )
    ran = [result.check for result in results.checks]
    if left_out := [saved.label for saved in old.missing_from(ran) if not is_gone(saved)]:
        raise InputError(f"this run left out {', '.join(left_out[:5])}. Run them all, or delete the file first")
    results.saved += _write(path, old, Baseline(checks, old.accepted))


def accept_changes(results: RunResults, path: Path, releases: Releases, *, gone: Sequence[SavedCheck]) -> None:
    """Replace only the checks that the user named. Their own gates must still hold."""
    assert releases.last
    old, ran = releases.last, [result.check for result in results.checks]
    chosen = [result for result in results.checks if releases.is_accepting(result.check)]
    if red := [result.check.name for result in chosen if result.entry["verdict"] not in GREEN]:
        raise InputError(f"{', '.join(red)} fails a gate of its own, which no baseline can accept")
    changes: list[tuple[SavedCheck | None, SavedCheck | None]] = [
        *((old.find(result.check, ran), _scores_of([result])[0]) for result in chosen),
        *((saved, None) for saved in gone if releases.is_accepting(saved)),
    ]
    if not changes:
        raise InputError(f"--persona-accept {', '.join(releases.accepting)} matches no check of this run")
    accepted = list(old.accepted)
    for before, after in changes:
        new = after.version if after else ""
        if before and before.version != new:
            earlier = [each for each in accepted if (each.label, each.new) == (before.label, before.version)]
            versions = [*(each.old for each in earlier), before.version][-_ACCEPTANCES_KEPT:]
            accepted += [Acceptance(before.label, version, new) for version in versions]
    kept = [saved for saved in old.checks if all(saved is not before for before, _ in changes)]
    results.saved += _write(path, old, Baseline([*kept, *(after for _, after in changes if after)], accepted))


def _scores_of(checks: Sequence[CheckResult]) -> list[SavedCheck]:
    refusals = [f"{result.check.name} is incomplete" for result in checks if result.entry["verdict"] == "incomplete"]
    refusals += [f"{result.check.name} stopped early" for result in checks if result.entry["stopped_early"]]
    scored = [SavedCheck.of(result.check, result.cases) for result in checks if result.entry["trust"] != "failed"]
    if refusals or not scored:
        raise InputError("; ".join(refusals[:5]) or "no check has a score")
    return scored


def _write(path: Path, old: Baseline, new: Baseline) -> list[str]:
    pairs = [(old.find(saved, new.checks), saved) for saved in new.checks]
    versions = {(saved.label, saved.version) for saved in new.checks}
    labels = {saved.label for saved in new.checks}
    accepted = [
        each for each in new.accepted if ((each.label, each.new) in versions if each.new else each.label not in labels)
    ]
    write_text(path, Baseline([_with_old_replies(*pair) for pair in pairs], accepted).to_text())
    lowered = [line for before, after in pairs if before for line in _lowered(before, after)]
    removed = [f"It removes {saved.label}." for saved in old.missing_from(new.checks)]
    return [f"Saved the baseline {path.name}. Gate on it with --persona-baseline.", *lowered, *removed]


def _with_old_replies(before: SavedCheck | None, after: SavedCheck) -> SavedCheck:
    """A case whose score stayed keeps its replies, so that sampled replies do not fill the diff."""
    cases = dict(after.cases)
    for key, old in before.cases.items() if before else ():
        if (new := cases.get(key)) and new.score == old.score:
            cases[key] = new._replace(reply=old.reply or new.reply, conversation=old.conversation or new.conversation)
    return structs.replace(after, cases=cases)


def _lowered(before: SavedCheck, after: SavedCheck) -> Iterator[str]:
    old = before.scores
    fallen = [key for key, score in after.scores.items() if score < old.get(key, 0) - 1e-9]
    if fallen or after.mean < before.mean - 1e-9:
        examples = f", such as {', '.join(f'{who}/{case}' for who, case, _ in sorted(fallen)[:2])}" if fallen else ""
        yield (
            f"It lowers the baseline of {after.label}: {before.mean:.3f} becomes {after.mean:.3f}. "
            f"Cases that fell: {len(fallen)}{examples}."
        )
