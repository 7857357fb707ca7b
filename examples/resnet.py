"""ResNet-50 inference in fp16 on batches of 64: an ordinary program to try kernwatt on.

usage: resnet.py [ITERATIONS]
"""

import sys

import torch
import torchvision


def main(iterations: int) -> None:
    with torch.device("cuda"), torch.no_grad():
        model = torchvision.models.resnet50().half()
        images = torch.randn(64, 3, 224, 224, dtype=torch.float16)
        for _ in range(20):  # settles the batch norms, so that untrained values stay in range
            model(images)
        model.eval()
        for _ in range(iterations):
            model(images)
    torch.cuda.synchronize()


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 300)
