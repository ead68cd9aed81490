"""Trains a small transducer on made-up speech, once with Assay's RNN-T loss and once with torchaudio's."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

import assay.torch

BLANK, VOCAB, FEATURES, WIDTH = 0, 30, 40, 128
BATCH, MAX_LABELS, FRAMES_PER_LABEL = 32, 12, 4


def utterances(sounds: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Each label is heard as a few frames of its own sound, in noise."""
    labels = torch.randint(1, VOCAB, (BATCH, MAX_LABELS), dtype=torch.int32, device="cuda")
    label_lengths = torch.randint(3, MAX_LABELS + 1, (BATCH,), dtype=torch.int32, device="cuda")
    label_lengths[0] = MAX_LABELS  # torchaudio wants one sequence to fill the batch
    features = sounds[labels.repeat_interleave(FRAMES_PER_LABEL, 1)]
    return features + torch.randn_like(features) / 2, labels, label_lengths * FRAMES_PER_LABEL, label_lengths


class Transducer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.GRU(FEATURES, WIDTH, batch_first=True)
        self.predictor = nn.Embedding(VOCAB, WIDTH)
        self.joiner = nn.Linear(WIDTH, VOCAB)

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        """Logits for each frame and each number of labels emitted so far."""
        heard = self.encoder(features)[0]
        said = self.predictor(nn.functional.pad(labels, (1, 0), value=BLANK))
        return self.joiner((heard[:, :, None] + said[:, None]).tanh())


def train(rnnt_loss: Callable[..., Tensor], steps: int = 200) -> list[float]:
    torch.manual_seed(0)
    sounds, model = torch.randn(VOCAB, FEATURES, device="cuda"), Transducer().cuda()
    optimiser = torch.optim.Adam(model.parameters(), lr=5e-3)
    losses = []
    for _ in range(steps):
        features, labels, frame_lengths, label_lengths = utterances(sounds)
        loss = rnnt_loss(model(features, labels), labels, frame_lengths, label_lengths, blank=BLANK)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses


if __name__ == "__main__":
    import torchaudio.functional

    ours, theirs = train(assay.torch.rnnt_loss), train(torchaudio.functional.rnnt_loss)
    print("step     Assay  torchaudio")
    for step in range(0, len(ours), 20):
        print(f"{step:4} {ours[step]:9.4f} {theirs[step]:11.4f}")
