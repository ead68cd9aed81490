"""Both transducer losses as their papers state them, and batches for them."""

import torch


def sequences(device, frames, labels, vocab):
    """No label is 0 or the last symbol, so either may be the blank."""
    symbols = torch.randint(1, vocab - 1, (len(frames), max(labels)), device=device, dtype=torch.int32)
    return symbols, *torch.tensor([frames, labels], device=device, dtype=torch.int32)


def batch(device, dtype=torch.float32, frames=(7, 1, 4, 6), labels=(3, 0, 1, 3), vocab=9):
    logits = torch.randn(len(frames), max(frames), max(labels) + 1, vocab, device=device).to(dtype)
    return logits.requires_grad_(), *sequences(device, frames, labels, vocab)


def joint_batch(device, dtype=torch.float32, frames=(7, 1, 4, 6), labels=(3, 0, 1, 3), vocab=9, hidden=12):
    """The encoder's and the predictor's outputs, a weight and a bias, in the place of the logits."""
    count = len(frames)
    shapes = (count, max(frames), hidden), (count, max(labels) + 1, hidden), (vocab, hidden), (vocab,)
    encoder, predictor, weight, bias = (torch.randn(each, device=device) for each in shapes)
    network = (each.to(dtype).requires_grad_() for each in (encoder, predictor, weight / hidden**0.5, bias))
    return *network, *sequences(device, frames, labels, vocab)


def costs(log_probs, labels, frames, label_counts, blank, label_frames):
    """A label takes `label_frames` frames: 1 in RNA, and 0 in RNN-T."""

    def cost(scores, symbols, last_frame, last_label):
        reach = {(0, 0): scores.new_zeros(())}
        for t in range(last_frame + 1):
            for u in range(last_label + 1):
                arcs = [(t - 1, u, blank), (t - label_frames, u - 1, symbols[u - 1] if u else blank)]
                ways = [reach[arc[:2]] + scores[arc] for arc in arcs if arc[:2] in reach and arc[0] < last_frame]
                if ways:
                    reach[t, u] = torch.logaddexp(*ways) if len(ways) == 2 else ways[0]
        return -reach[last_frame, last_label]

    return torch.stack(list(map(cost, log_probs, labels.tolist(), frames.tolist(), label_counts.tolist())))
