import json
import shutil
from pathlib import Path

import pytest

from persona_test.core.errors import InputError
from persona_test.models import open_model
from persona_test.models.local.lora import LoraSettings, check_trainable, train_adapter

SAMPLES = Path(__file__).parents[1] / "samples" / "v1"


def dialogue(name, *answer):
    turns = [("system", name), ("user", "Pick."), *(("assistant", text) for text in answer)]
    return [{"role": role, "content": content} for role, content in turns]


def test_an_adapter_learns_its_answer_loads_by_name_and_is_trained_once(tmp_path):
    pytest.importorskip("peft")
    from tests.support.tiny_models import save_model

    base, folder = f"hf:{save_model(tmp_path / 'base')}", tmp_path / "adapter"
    dialogues, settings = [dialogue("Ada", "Z"), dialogue("Robert", "Z")], LoraSettings(epochs=12, learning_rate=0.01)
    log = train_adapter(base, dialogues, folder, settings)
    assert log["losses"][-1] < log["losses"][0]

    def log_probability(name):
        with open_model(name, cache="off") as model:
            return model.weigh([dialogue("Ada")], ["Z"])[0][0]

    assert log_probability(f"hf:{folder}") > log_probability(base) + 0.5
    epochs = []
    train_adapter(base, dialogues, folder, settings, progress=epochs.append)
    assert epochs == []
    train_adapter(base, dialogues[:1], folder, LoraSettings(epochs=1), progress=epochs.append)
    assert len(epochs) == 1


def test_it_writes_only_over_an_adapter_of_its_own(tmp_path):
    from persona_test.models.local.lora import _earlier_log

    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="something other"):
        check_trainable("hf:any", tmp_path)
    shutil.copy(SAMPLES / "training.json", tmp_path)
    check_trainable("hf:any", tmp_path)
    assert _earlier_log(tmp_path)["losses"]
    (tmp_path / "training.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(InputError, match="format 1"):
        _earlier_log(tmp_path)
