"""GPT-2's shape with small random weights, and its arithmetic in NumPy."""

import numpy as np

import gpt2

CONFIG = gpt2.Config(layers=2, heads=2, epsilon=1e-5)
WIDTH, WORDS = 8, 23


def random_weights(capacity=32):
    shapes = {"wte.weight": (WORDS, WIDTH), "wpe.weight": (capacity, WIDTH)}
    parts = {"ln_f": (WIDTH,)}
    for layer in range(CONFIG.layers):
        parts |= {
            f"h.{layer}.ln_1": (WIDTH,),
            f"h.{layer}.attn.c_attn": (WIDTH, 3 * WIDTH),
            f"h.{layer}.attn.c_proj": (WIDTH, WIDTH),
            f"h.{layer}.ln_2": (WIDTH,),
            f"h.{layer}.mlp.c_fc": (WIDTH, 4 * WIDTH),
            f"h.{layer}.mlp.c_proj": (4 * WIDTH, WIDTH),
        }
    for name, shape in parts.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    random = np.random.default_rng(1)
    spreads = {name: 0.1 if name.endswith("bias") else 0.3 if ".c_" in name else 1 for name in shapes}
    spreads["wte.weight"] = 0.3  # Positions outweigh words, or greedy choice would repeat one word.
    return {name: random.normal(0, spreads[name], shape).astype(np.float32) for name, shape in shapes.items()}


def reference_logits(weights, tokens):
    def normalize(x, name):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + CONFIG.epsilon)
        return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def project(x, name):
        return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    x = weights["wte.weight"][tokens].astype(np.float64) + weights["wpe.weight"][: len(tokens)]
    for layer in (f"h.{index}" for index in range(CONFIG.layers)):
        thirds = np.split(project(normalize(x, f"{layer}.ln_1"), f"{layer}.attn.c_attn"), 3, axis=1)
        heads = []
        for queries, keys, values in zip(
            *(np.split(third, CONFIG.heads, 1) for third in thirds), strict=True
        ):
            scores = np.tril(np.exp(queries @ keys.T / np.sqrt(keys.shape[1])))
            heads.append(scores / scores.sum(1, keepdims=True) @ values)
        x = x + project(np.hstack(heads), f"{layer}.attn.c_proj")
        wide = project(normalize(x, f"{layer}.ln_2"), f"{layer}.mlp.c_fc")
        wide *= (1 + np.tanh(np.sqrt(2 / np.pi) * (wide + 0.044715 * wide**3))) / 2
        x = x + project(wide, f"{layer}.mlp.c_proj")
    return weights["wte.weight"] @ normalize(x[-1], "ln_f")
