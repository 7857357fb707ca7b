"""Prints the seconds of ResNet-50's first iteration, in which every kernel is new to a profiler."""

import time

import torch
import torchvision

if __name__ == "__main__":
    model = torchvision.models.resnet50().half().eval().cuda()
    images = torch.randn(64, 3, 224, 224).half().cuda()
    start_s = time.perf_counter()
    with torch.no_grad():
        model(images)
    torch.cuda.synchronize()
    print(time.perf_counter() - start_s)
