"""The same encoder in ONNX Runtime's dynamic int8, on every row: `export NAME FOLDER`, then `embed FOLDER FILE`."""

import json
import os
import sys
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

BATCH, MAX_LENGTH = 32, 256


def export(name, folder):
    import torch
    from onnxruntime.quantization import quantize_dynamic
    from transformers import AutoModel, AutoTokenizer

    class States(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = AutoModel.from_pretrained(name, attn_implementation="eager")

        def forward(self, ids, mask):
            return self.model(input_ids=ids, attention_mask=mask)[0]

    tokenizer = AutoTokenizer.from_pretrained(name)
    tokenizer.save_pretrained(folder)
    example = tokenizer(["two texts", "of unlike lengths, so that one is padded"], padding=True, return_tensors="pt")
    axes = {input: {0: "texts", 1: "pieces"} for input in ("ids", "mask")}
    inputs, path = (example.input_ids, example.attention_mask), f"{folder}/float.onnx"
    torch.onnx.export(States().eval(), inputs, path, input_names=list(axes), dynamic_axes=axes, dynamo=False)
    quantize_dynamic(path, f"{folder}/int8.onnx")


def embed(folder, path):
    """Mean-pooled vectors, in batches of like length."""
    import numpy as np
    import onnxruntime
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
    tokenizer.enable_padding()
    tokenizer.enable_truncation(MAX_LENGTH)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(f"{folder}/int8.onnx", options)
    texts = sorted((json.loads(line)["text"] for line in Path(path).read_bytes().splitlines()), key=len)
    for start in range(0, len(texts), BATCH):
        batch = tokenizer.encode_batch(texts[start : start + BATCH])
        ids, mask = np.array([one.ids for one in batch]), np.array([one.attention_mask for one in batch])
        (states,) = session.run(None, {"ids": ids, "mask": mask})
        vectors = (states * mask[..., None]).sum(axis=1) / mask.sum(axis=1, keepdims=True)
        sys.stdout.buffer.write(vectors.tobytes())


if __name__ == "__main__":
    {"export": export, "embed": embed}[sys.argv[1]](*sys.argv[2:])
