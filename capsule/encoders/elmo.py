"""ELMo's forward pass (Peters et al. 2018) over the original TensorFlow weights.

A character CNN gives each token a vector. Two stacks of projected LSTMs then read the sentence, one in
each direction. Their state starts at zero for every sentence, so nothing depends on what came before.
"""

import json
from collections.abc import Sequence
from pathlib import Path

import h5py
import torch

from capsule.device import Device

# A token is its UTF-8 bytes; these five character ids follow them.
SENTENCE_START, SENTENCE_END, WORD_START, WORD_END, PADDING = range(256, 261)


class Elmo:
    def __init__(self, options: Path, weights: Path, device: Device) -> None:
        settings = json.loads(options.read_bytes())
        self.cnn, self.lstm, self.device = settings["char_cnn"], settings["lstm"], device
        self.weights: dict[str, torch.Tensor] = {}
        with h5py.File(weights, "r") as file:
            file.visititems(self._load_dataset)

    def _load_dataset(self, name: str, node: h5py.Dataset | h5py.Group) -> None:
        if isinstance(node, h5py.Dataset):
            self.weights[name] = torch.from_numpy(node[...]).to(self.device, torch.float32)

    @property
    def longest_word(self) -> int:
        """In bytes. The rest of a longer word is not read."""
        return self.cnn["max_characters_per_token"] - 2

    def top_layer(self, sentences: Sequence[Sequence[str]]) -> torch.Tensor:
        """(sentences, words, 2 x projection), for sentences that all have the same number of words."""
        ids = torch.tensor([self._character_ids(words) for words in sentences], device=self.device)
        tokens = self._embed(ids.flatten(0, 1)).unflatten(0, ids.shape[:2])
        forward, backward = self._lstm_stack(tokens, 0), self._lstm_stack(tokens.flip(1), 1).flip(1)
        return torch.cat([forward, backward], dim=2)[:, 1:-1]

    def _character_ids(self, words: Sequence[str]) -> list[list[int]]:
        tokens = [
            [SENTENCE_START],
            *(list(word.encode()[: self.longest_word]) for word in words),
            [SENTENCE_END],
        ]
        return [
            [WORD_START, *token, WORD_END] + [PADDING] * (self.longest_word - len(token)) for token in tokens
        ]

    def _embed(self, ids: torch.Tensor) -> torch.Tensor:
        """(tokens, characters) to (tokens, projection).

        h is the activation of each convolution's maximum over the characters. Each highway layer sets
        h = g * relu(h W_t + b_t) + (1 - g) * h, with g = sigmoid(h W_c + b_c). The result is h W_p + b_p.
        """
        weights = self.weights
        characters = weights["char_embed"][ids].transpose(1, 2)
        responses = [
            torch.conv1d(
                characters, weights[f"CNN/W_cnn_{i}"][0].permute(2, 1, 0), weights[f"CNN/b_cnn_{i}"]
            ).amax(2)
            for i in range(len(self.cnn["filters"]))
        ]
        hidden = {"relu": torch.relu, "tanh": torch.tanh}[self.cnn["activation"]](torch.cat(responses, dim=1))
        for i in range(self.cnn["n_highway"]):
            gate = self._affine(hidden, f"CNN_high_{i}", "carry").sigmoid()
            hidden = gate * self._affine(hidden, f"CNN_high_{i}", "transform").relu() + (1 - gate) * hidden
        return self._affine(hidden, "CNN_proj", "proj")

    def _affine(self, inputs: torch.Tensor, group: str, name: str) -> torch.Tensor:
        return inputs @ self.weights[f"{group}/W_{name}"] + self.weights[f"{group}/b_{name}"]

    def _lstm_stack(self, inputs: torch.Tensor, direction: int) -> torch.Tensor:
        """(sentences, tokens, projection) to the same. A skip connection adds a later layer's input."""
        for layer in range(self.lstm["n_layers"]):
            outputs = self._lstm(inputs, f"RNN_{direction}/RNN/MultiRNNCell/Cell{layer}/LSTMCell")
            inputs = outputs + inputs if layer > 0 and self.lstm["use_skip_connections"] else outputs
        return inputs

    def _lstm(self, inputs: torch.Tensor, group: str) -> torch.Tensor:
        """A projected LSTM, from x of (sentences, tokens, projection) to h of that shape. From c = h = 0:

        [i, j, f, o] = [x_t, h] W + b
        c = clip(sigmoid(f + 1) * c + sigmoid(i) * tanh(j))
        h = clip((sigmoid(o) * tanh(c)) P)
        """
        kernel, bias, projection = (self.weights[f"{group}/{name}"] for name in ("W_0", "B", "W_P_0"))
        cell, state = (inputs.new_zeros(len(inputs), width) for width in projection.shape)
        cell_limit, state_limit = self.lstm["cell_clip"], self.lstm["proj_clip"]
        outputs = []
        for token in inputs.unbind(1):
            gates = torch.cat([token, state], dim=1) @ kernel + bias
            input_gate, candidate, forget_gate, output_gate = gates.chunk(4, dim=1)
            # TensorFlow adds 1 to the forget gate when it runs, and does not store it in the bias.
            cell = (forget_gate + 1).sigmoid() * cell + input_gate.sigmoid() * candidate.tanh()
            cell = cell.clamp(-cell_limit, cell_limit)
            state = ((output_gate.sigmoid() * cell.tanh()) @ projection).clamp(-state_limit, state_limit)
            outputs.append(state)
        return torch.stack(outputs, dim=1)
