"""Generates text with GPT-2, greedily. Prefill and decode are two functions in one tree.

pip install '.[gpt2]'
python examples/gpt2.py --prompt "The meaning of life is"
"""

import argparse
import dataclasses
import json
import os
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

import huggingface_hub
import safetensors.numpy
import tokenizers
from numpy.typing import NDArray

import graphtree as gt
from graphtree import nn

# Settings that change the arithmetic, and the one value of each that this file computes.
SUPPORTED = {
    "model_type": "gpt2",
    "activation_function": "gelu_new",
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
}


class UsageError(Exception):
    """Something that the user can put right."""


@dataclasses.dataclass(frozen=True)
class Config:
    layers: int
    heads: int
    epsilon: float
    end_token: int | None = None


class Model:
    """The weights and the key-value cache, which the two functions capture."""

    def __init__(self, config: Config, arrays: Mapping[str, NDArray[Any]], stream: gt.Stream) -> None:
        self.config = config
        self.stream = stream
        self.weights = {
            name.removeprefix("transformer."): gt.tensor(array, gt.float32, stream)
            for name, array in arrays.items()
            if not name.endswith((".attn.bias", ".attn.masked_bias"))  # Causal masks, not weights.
        }
        self.capacity, width = self.weights["wpe.weight"].shape
        cache_shape = (config.layers, 2, self.capacity, config.heads, width // config.heads)
        self.cache = gt.zeros(cache_shape, device=stream)

    def normalize(self, x: gt.Tensor, name: str) -> gt.Tensor:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return nn.layer_norm(x, weight, bias, self.config.epsilon)

    def project(self, x: gt.Tensor, name: str) -> gt.Tensor:
        return nn.linear(x, self.weights[f"{name}.weight"].T, self.weights[f"{name}.bias"])

    def block(self, x: gt.Tensor, layer: int, position: int) -> gt.Tensor:
        name = f"h.{layer}"
        key_cache, value_cache = self.cache[layer]
        together = self.project(self.normalize(x, f"{name}.ln_1"), f"{name}.attn.c_attn")
        queries, keys, values = together.reshape(len(x), 3, self.config.heads, -1).transpose(0, 1)
        nn.cache_write(key_cache, keys, position)
        nn.cache_write(value_cache, values, position)
        attended = nn.attention(queries, key_cache, value_cache, position)
        x = x + self.project(attended.reshape(x.shape), f"{name}.attn.c_proj")
        hidden = nn.gelu(self.project(self.normalize(x, f"{name}.ln_2"), f"{name}.mlp.c_fc"))
        return x + self.project(hidden, f"{name}.mlp.c_proj")

    def forward(self, tokens: gt.Tensor, position: int) -> tuple[gt.Tensor, gt.Tensor]:
        """The token that follows, and the logits that chose it."""
        table = self.weights["wte.weight"]
        positions = nn.range(position, len(tokens))
        x = nn.embedding(table, tokens) + nn.embedding(self.weights["wpe.weight"], positions)
        for layer in range(self.config.layers):
            x = self.block(x, layer, position)
        logits = nn.linear(self.normalize(x[-1:], "ln_f"), self.weights.get("lm_head.weight", table))
        return nn.argmax(logits), logits

    @gt.function
    def prefill(self, tokens: gt.Tensor) -> tuple[gt.Tensor, gt.Tensor]:
        return self.forward(tokens, 0)

    @gt.function(parameters="position")
    def decode(self, token: gt.Tensor, position: int) -> tuple[gt.Tensor, gt.Tensor]:
        return self.forward(token, position)

    def generate(self, prompt: Sequence[int], count: int) -> Iterator[tuple[int, gt.Tensor]]:
        """Each new token, with its logits."""
        if not prompt:
            raise UsageError("the prompt is empty; give --prompt some text")
        if len(prompt) + count > self.capacity:
            raise UsageError(
                f"the prompt's {len(prompt)} tokens and {count} more exceed the model's {self.capacity}; "
                "shorten the prompt or lower --tokens"
            )
        self.stream.step()
        token, logits = self.prefill(gt.tensor(prompt, gt.int32, self.stream))
        yield token.item(), logits
        for position in range(len(prompt), len(prompt) + count - 1):
            token, logits = self.decode(token, position)
            yield token.item(), logits


def fetch(name: str, file: str) -> str:
    """The path of one of a model's files. `name` is a folder, or a model on the Hugging Face Hub."""
    return str(Path(name, file)) if Path(name).is_dir() else huggingface_hub.hf_hub_download(name, file)


def read_config(path: str) -> Config:
    settings = json.loads(Path(path).read_text(encoding="utf-8"))
    for key, wanted in SUPPORTED.items():
        if settings.get(key, wanted) != wanted:
            raise ValueError(f"its {key} is {settings[key]!r}, and this example needs {wanted!r}")
    return Config(
        settings["n_layer"], settings["n_head"], settings["layer_norm_epsilon"], settings.get("eos_token_id")
    )


def read_tokenizer(path: str) -> Any:
    tokenizer: Any = tokenizers.Tokenizer.from_file(path)
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer  # From release 1.0 on.


def load(name: str, stream: gt.Stream) -> tuple[Model, Any]:
    try:
        config = read_config(fetch(name, "config.json"))
        tokenizer = read_tokenizer(fetch(name, "tokenizer.json"))
        model = Model(config, safetensors.numpy.load_file(fetch(name, "model.safetensors")), stream)
        # A dry run finds a missing or misshapen weight now.
        Model.prefill.dry_run(stream.device, model, gt.empty(1, gt.int32, "meta"))
    except Exception as error:  # These libraries share no narrower base.
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).strip().partition("\n")[0]
        raise UsageError(f"cannot load the model {name!r}, a Hub name or a folder: {cause}") from error
    return model, tokenizer


def run(prompt: str, name: str, count: int, device: str) -> None:
    model, tokenizer = load(name, gt.Stream(device))
    tokens = list(tokenizer.encode(prompt.encode(errors="replace").decode()).ids)
    made, shown = [], 0
    start = time.perf_counter()
    for token, _ in model.generate(tokens, count):
        made.append(token)
        text = tokenizer.decode(tokens + made).rstrip("\ufffd")  # A character may span several tokens.
        print(text[shown:], end="", flush=True)
        shown = len(text)
        if token == model.config.end_token:
            break
    rate = len(made) / (time.perf_counter() - start)
    counts = model.stream.statistics()
    print()
    print(
        f"{len(made)} tokens on {model.stream.device}, {rate:.1f} a second; "
        f"{counts.recordings} recordings, {counts.replays} replays",
        file=sys.stderr,
    )


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\n")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = Parser(prog="gpt2.py", description="Generates text with GPT-2, greedily.")
    parser.add_argument("--prompt", required=True, metavar="TEXT")
    parser.add_argument(
        "--model",
        default="distilbert/distilgpt2",
        metavar="NAME",
        help="a name on the Hugging Face Hub, or a folder (default: %(default)s)",
    )
    parser.add_argument("--tokens", type=int, default=50, metavar="N", help="at most this many (default: 50)")
    parser.add_argument("--device", default="cpu", metavar="D", help="such as cuda:0 (default: cpu)")
    options = parser.parse_args(arguments)
    if options.tokens < 1:
        parser.error(f"--tokens is {options.tokens}; it must be at least 1")
    try:
        run(options.prompt, options.model, options.tokens, options.device)
    except (UsageError, gt.Error) as error:
        parser.error(str(error))
    except BrokenPipeError:  # The reader has enough, as `head` does. The flush at exit would fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


if __name__ == "__main__":
    main()
