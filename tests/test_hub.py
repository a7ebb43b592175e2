"""What holds for every Hugging Face model: none of its code runs, and its GPU's failures are the device's."""

import json
from pathlib import Path
from unittest import mock

import pytest
import torch
import transformers
from helpers import topic_rows, write_encoder

import textclf_cli
from textclf_cli.augmentation.contextual import Contextual
from textclf_cli.augmentation.methods import Settings
from textclf_cli.augmentation.translation_models import Translator
from textclf_cli.core.runtime import Runtime
from textclf_cli.errors import DeviceError, ModelError, UsageError


def masked_model(folder):
    return Contextual(1, Settings({}, masked_model=str(folder)))


def translator(folder):
    return Translator(str(folder), Runtime())


def encoder(folder):
    model = textclf_cli.train(topic_rows(6), arch="encoder", encoder=folder, precision="bf16")  # which runs on torch
    return model.scorer.encoder.runner.network.encoder


def write_masked_model():
    folder = write_encoder(Path("masked"))
    transformers.AutoTokenizer.from_pretrained(folder, mask_token="z").save_pretrained(folder)
    return folder


def write_marian(*target_marks):
    folder = write_encoder(Path("marian"))
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, eos_token="[SEP]")
    tokenizer.add_tokens([transformers.AddedToken(mark, normalized=False) for mark in target_marks])
    tokenizer.save_pretrained(folder)
    parts = ("layers", "attention_heads", "ffn_dim")
    sizes = {f"{half}_{part}": 1 for half in ("encoder", "decoder") for part in parts}
    config = transformers.MarianConfig(
        vocab_size=len(tokenizer), d_model=4, pad_token_id=0, decoder_start_token_id=0, **sizes
    )
    transformers.MarianMTModel(config).save_pretrained(folder)
    return folder


def change_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("load", [masked_model, translator, encoder])
def test_a_models_own_code_is_neither_run_nor_asked_about(load):
    folder = write_encoder(Path("custom"))
    (folder / "mine.py").write_text("raise SystemExit('it ran')")
    classes = ("AutoConfig", "AutoModel", "AutoModelForMaskedLM", "AutoModelForSeq2SeqLM")
    change_config(folder, model_type="mine", auto_map=dict.fromkeys(classes, "mine.Mine"))
    with mock.patch("builtins.input", return_value="n") as asked, pytest.raises(ModelError, match="code of its own"):
        load(folder)
    assert not asked.called


def test_no_layer_is_swapped_for_a_kernel_from_the_hub(monkeypatch):
    monkeypatch.setenv("USE_HUB_KERNELS", "YES")
    masked, marian = write_masked_model(), write_marian()
    for folder in (masked, marian):
        change_config(folder, attn_implementation="somebody/attention")
    with mock.patch("transformers.integrations.hub_kernels.get_kernel") as fetched:
        networks = [encoder(masked), masked_model(masked).model, translator(marian).model]
    assert not fetched.called and not any(network.use_kernels for network in networks)


def test_a_marian_model_with_several_targets_is_told_which():
    several = translator(write_marian(">>yue<<", ">>cmn_Hant<<", ">>cmn_Hans<<"))
    with mock.patch.object(several.model, "generate", return_value=torch.tensor([[0, 3]])) as generate:
        several.translate(["soup"], "en", "zh")
    sent = several.tokenizer.convert_ids_to_tokens(generate.call_args.kwargs["input_ids"][0])
    assert sent[1:3] == [">>cmn_Hans<<", "soup"] and several.prompt("en", "yue") == ">>yue<< "
    with pytest.raises(UsageError, match="cmn_Hant"):
        several.prompt("en", "de")
    assert translator(write_marian()).prompt("en", "de") == ""


def test_an_augmenters_full_gpu_is_a_device_error():
    full = mock.Mock(side_effect=torch.cuda.OutOfMemoryError)
    masked, marian = write_masked_model(), write_marian()
    guesser, translating = masked_model(masked), translator(marian)
    for use in (
        lambda: masked_model(masked),
        lambda: translator(marian),
        lambda: guesser._guesses("the z"),
        lambda: translating.translate(["soup"], "en", "de"),
    ):
        with mock.patch.multiple(torch.nn.Module, to=full, __call__=full), pytest.raises(DeviceError):
            use()
