"""Running checks, gating them, and the record and baseline that a run leaves."""

from persona_test.runs._baseline import Baseline, SavedCheck, load_baseline
from persona_test.runs._cases import Case, digest_of, prepare_cases, share_of
from persona_test.runs._check import Check, Measurement, names_check
from persona_test.runs._compare import compare_runs
from persona_test.runs._early_stop import EarlyStop
from persona_test.runs._entry import GREEN, unmeasured
from persona_test.runs._gate import Policy, assess_share, gate
from persona_test.runs._json import to_json
from persona_test.runs._ledger import Gated, Ledger
from persona_test.runs._limits import is_miss
from persona_test.runs._merge import gate_shares, merge_shards, require_all_shards
from persona_test.runs._outcome import Body
from persona_test.runs._record import Record, case_from_json, case_to_json, load_record, read_summary
from persona_test.runs._record_writer import RecordWriter, refuse_other_record_file
from persona_test.runs._releases import Bars, Releases
from persona_test.runs._runner import measure, run_each, run_once
from persona_test.runs._saving import accept_changes, refuse_other_files, save_baseline
from persona_test.runs._schema import (
    CaseLine,
    CheckEntry,
    ExhibitEntry,
    FigureEntry,
    ModelComparison,
    Over,
    Release,
    RollupEntry,
    RunSettings,
    Summary,
    checks_of,
    settings_of,
)
from persona_test.runs._simple_baselines import SHUFFLED, BaselineSpec, Scorer, built_in_scorer, named_baselines

__all__ = [
    "GREEN",
    "SHUFFLED",
    "Bars",
    "Baseline",
    "BaselineSpec",
    "Body",
    "Case",
    "CaseLine",
    "Check",
    "CheckEntry",
    "EarlyStop",
    "ExhibitEntry",
    "FigureEntry",
    "Gated",
    "Ledger",
    "Measurement",
    "ModelComparison",
    "Over",
    "Policy",
    "Record",
    "RecordWriter",
    "Release",
    "Releases",
    "RollupEntry",
    "RunSettings",
    "SavedCheck",
    "Scorer",
    "Summary",
    "accept_changes",
    "assess_share",
    "built_in_scorer",
    "case_from_json",
    "case_to_json",
    "checks_of",
    "compare_runs",
    "digest_of",
    "gate",
    "gate_shares",
    "is_miss",
    "load_baseline",
    "load_record",
    "measure",
    "merge_shards",
    "named_baselines",
    "names_check",
    "prepare_cases",
    "read_summary",
    "refuse_other_files",
    "refuse_other_record_file",
    "require_all_shards",
    "run_each",
    "run_once",
    "save_baseline",
    "settings_of",
    "share_of",
    "to_json",
    "unmeasured",
]
