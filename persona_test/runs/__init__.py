"""Running checks, gating them, and the record and baseline that a run leaves."""

from persona_test.runs._baseline import BASELINE_REPLY_LENGTH, Baseline, SavedCase, SavedCheck, load_baseline
from persona_test.runs._cases import Case, digest_of, field_digests, part_of_cases, prepare_cases
from persona_test.runs._changes import masked
from persona_test.runs._check import Check, CheckResult, Measurement, Stop, names_check
from persona_test.runs._early_stop import EarlyStop
from persona_test.runs._gate import (
    Policy,
    gate,
    gate_part,
    is_miss,
    judge_failure,
    thread_hint,
    unmeasured,
    why_case_fails,
)
from persona_test.runs._merge import compare_runs, gate_parts, merge_shards, require_all_shards
from persona_test.runs._record import Record, load_record, read_case, read_summary, whole_line
from persona_test.runs._record_writer import RecordWriter, case_line, refuse_other_record_file, to_json
from persona_test.runs._references import SHUFFLED, References, Scorer, built_in_scorer, named_references
from persona_test.runs._regression import draw_extra_samples
from persona_test.runs._releases import Baselines, Releases
from persona_test.runs._run_case import Body, Job, run_case
from persona_test.runs._run_results import RunResults
from persona_test.runs._runner import Limits, Listener, Runner, sample_again
from persona_test.runs._saving import accept_changes, refuse_other_files, save_baseline
from persona_test.runs._schema import (
    GREEN,
    CheckEntry,
    ExhibitEntry,
    FigureEntry,
    Json,
    ModelComparison,
    Over,
    Release,
    RollupEntry,
    RunSettings,
    Summary,
    checks_of,
    settings_of,
)

__all__ = ["Record", "load_record"]
