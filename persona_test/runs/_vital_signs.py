"""Signs that an agent no longer works although its cases pass, as when a canned reply hides a crash."""

from collections import Counter
from collections.abc import Iterator, Sequence

from persona_test.core.results import CaseResult
from persona_test.runs._schema import VitalSigns

# A healthy agent often gives one reply to some of its cases, such as "No." or a deflection.
_SAME_REPLY_FRACTION = 0.75


def vital_signs(cases: Sequence[CaseResult]) -> VitalSigns:
    """Count each sign among the scored cases."""
    scored = [case for case in cases if case.score is not None]
    return VitalSigns(
        cases=len(scored),
        no_model_call=sum(case.bypassed_model for case in scored),
        failed_call=sum(bool(_failure(case)) for case in scored),
        empty_reply=sum(case.empty_reply for case in scored),
        same_reply=_commonest_reply(scored)[1],
    )


def jumps(before: VitalSigns, cases: Sequence[CaseResult], *, checks: int) -> Iterator[str]:
    """A sentence for each sign that is much commoner than in the baseline, which has `checks` checks."""
    from persona_test.stats.regression import vital_sign_jumped

    now, scored = vital_signs(cases), [case for case in cases if case.score is not None]
    # Whether a background call starts before its case ends is chance. An unchanged reply shows that nothing broke.
    changed = sum(case.bypassed_model and not _replied_as_before(case) for case in scored)
    reply, sharing = _commonest_reply(scored)
    is_canned = sharing >= _SAME_REPLY_FRACTION * len(scored)
    failure = next(filter(None, map(_failure, scored)), "")
    signs = [
        (before["no_model_call"], changed, "made no model call", ""),
        (before["failed_call"], now["failed_call"], "had a failed call", f" The first: {failure}"),
        (before["empty_reply"], now["empty_reply"], "had an empty reply", ""),
        (before["same_reply"], sharing * is_canned, "got one and the same reply", f" It is {reply!r:.120}."),
    ]
    for then, count, sign, example in signs:
        if count and vital_sign_jumped(before=(then, before["cases"]), now=(count, now["cases"]), checks=checks):
            yield (
                f"The agent may have stopped working: {count} of {now['cases']} cases {sign}, against {then} of "
                f"{before['cases']} in the last release.{example}"
            )


def _failure(case: CaseResult) -> str:
    """A prompt that was too long is shortened and sent again, and its score shows what that cost."""
    return next((each.message for each in case.failed_calls if each.by == "model" and each.kind != "too_long"), "")


def _commonest_reply(cases: Sequence[CaseResult]) -> tuple[str, int]:
    """Choices are left out: many personas rightly choose the same option."""
    replies = Counter(case.reply for case in cases if case.turns and case.reply.strip() and case.choice is None)
    return replies.most_common(1)[0] if replies else ("", 0)


def _replied_as_before(case: CaseResult) -> bool:
    return bool(case.before_reply) and case.reply.startswith(case.before_reply)
