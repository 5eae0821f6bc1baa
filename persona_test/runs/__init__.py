"""Running checks, gating them, and the record and baseline that a run leaves."""

from persona_test.runs._baseline import (
    Baseline,
    Earlier,
    SavedCheck,
    load_baseline,
)
from persona_test.runs._cases import (
    Case,
    digest_of,
    prepare_cases,
    share_of,
)
from persona_test.runs._check import Check, Measurement, Over
from persona_test.runs._compare import compare_runs
from persona_test.runs._early_stop import EarlyStop
from persona_test.runs._gate import (
    GREEN,
    Policy,
    assess_share,
    gate,
    unmeasured,
)
from persona_test.runs._json import to_json
from persona_test.runs._ledger import Gated, Ledger
from persona_test.runs._merge import (
    gate_shares,
    merge_shards,
    require_all_shards,
    shards_baseline,
)
from persona_test.runs._outcome import Body
from persona_test.runs._record import (
    Record,
    RecordWriter,
    case_from_json,
    case_to_json,
    load_record,
)
from persona_test.runs._regression import FALSE_ALARM_RATE
from persona_test.runs._runner import measure, run_each
from persona_test.runs._schema import (
    Broken,
    CaseLine,
    CheckEntry,
    ExhibitEntry,
    FigureEntry,
    ModelComparison,
    Release,
    RollupEntry,
    SimpleBaseline,
    Summary,
    Trust,
    checks_of,
)
from persona_test.runs._simple_baselines import (
    SHUFFLED,
    BaselineSpec,
    Scorer,
    built_in_scorer,
    named_baselines,
)
from persona_test.runs._usage import Usage, total_usage, usage_between

__all__ = [
    "FALSE_ALARM_RATE",
    "GREEN",
    "SHUFFLED",
    "Baseline",
    "BaselineSpec",
    "Body",
    "Broken",
    "Case",
    "CaseLine",
    "Check",
    "CheckEntry",
    "Earlier",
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
    "RollupEntry",
    "SavedCheck",
    "Scorer",
    "SimpleBaseline",
    "Summary",
    "Trust",
    "Usage",
    "assess_share",
    "built_in_scorer",
    "case_from_json",
    "case_to_json",
    "checks_of",
    "compare_runs",
    "digest_of",
    "gate",
    "gate_shares",
    "load_baseline",
    "load_record",
    "measure",
    "merge_shards",
    "named_baselines",
    "prepare_cases",
    "require_all_shards",
    "run_each",
    "shards_baseline",
    "share_of",
    "to_json",
    "total_usage",
    "unmeasured",
    "usage_between",
]
