"""Trains a small transducer on made-up speech, once with Assay's fused RNN-T loss and once with torchaudio's."""

import argparse
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

import assay.torch

BLANK, FEATURES, WIDTH, FRAMES_PER_LABEL = 0, 40, 128, 4


def utterances(sounds: Tensor, batch: int, max_labels: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Each label is heard as a few frames of its own sound, in noise."""
    labels = torch.randint(1, len(sounds), (batch, max_labels), dtype=torch.int32, device="cuda")
    label_lengths = torch.randint(3, max_labels + 1, (batch,), dtype=torch.int32, device="cuda")
    label_lengths[0] = max_labels  # torchaudio wants one sequence to fill the batch
    features = sounds[labels.repeat_interleave(FRAMES_PER_LABEL, 1)]
    return features + torch.randn_like(features) / 2, labels, label_lengths * FRAMES_PER_LABEL, label_lengths


class Transducer(nn.Module):
    def __init__(self, vocab: int) -> None:
        super().__init__()
        self.encoder = nn.GRU(FEATURES, WIDTH, batch_first=True)
        self.predictor = nn.Embedding(vocab, WIDTH)
        self.joiner = nn.Linear(WIDTH, vocab)

    def forward(self, features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """A vector for each frame, and one for each number of labels emitted so far."""
        return self.encoder(features)[0], self.predictor(nn.functional.pad(labels, (1, 0), value=BLANK))


def fused_loss(heard: Tensor, said: Tensor, joiner: nn.Linear, *sequences: Tensor) -> Tensor:
    labels, frame_lengths, label_lengths = sequences
    return assay.torch.rnnt_joint_loss(
        heard, said, joiner.weight, joiner.bias, labels, frame_lengths, label_lengths, BLANK
    )


def torchaudios_loss(heard: Tensor, said: Tensor, joiner: nn.Linear, *sequences: Tensor) -> Any:
    import torchaudio.functional

    logits = joiner((heard[:, :, None] + said[:, None]).tanh())
    return torchaudio.functional.rnnt_loss(logits, *sequences, blank=BLANK)


def train(
    rnnt_loss: Callable[..., Tensor], steps: int = 200, batch: int = 32, max_labels: int = 12, vocab: int = 30
) -> list[float]:
    torch.manual_seed(0)
    sounds, model = torch.randn(vocab, FEATURES, device="cuda"), Transducer(vocab).cuda()
    optimiser = torch.optim.Adam(model.parameters(), lr=5e-3)
    losses = []
    for _ in range(steps):
        features, labels, frame_lengths, label_lengths = utterances(sounds, batch, max_labels)
        loss = rnnt_loss(*model(features, labels), model.joiner, labels, frame_lengths, label_lengths)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true", help="train on batches whose logits would take 85 GB")
    if parser.parse_args().large:
        losses = train(fused_loss, steps=20, batch=128, max_labels=100, vocab=4096)
        print(f"From {losses[0]:.1f} to {losses[-1]:.1f}, in {torch.cuda.max_memory_allocated() / 1e9:.1f} GB")
    else:
        ours, theirs = train(fused_loss), train(torchaudios_loss)
        print("step     Assay  torchaudio")
        for step in range(0, len(ours), 20):
            print(f"{step:4} {ours[step]:9.4f} {theirs[step]:11.4f}")
