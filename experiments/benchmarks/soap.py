"""Time a step of debm's SOAP beside that of pytorch-optimizer, on the toy sets' energy.

Usage: python experiments/benchmarks/soap.py, with pytorch-optimizer installed
"""

import time

import torch
from pytorch_optimizer import SOAP

from debm.energies import MLP
from debm.runtime.soap import MEMORY, MOMENTUM, REFRESH, SoapAdam
from debm.space import Space

STEPS, RATE = 400, 0.01


def own(weights):
    optimiser = SoapAdam(weights, [weight for weight in weights if weight.dim() > 1])
    return lambda: optimiser.step(RATE)


def library(weights):
    return SOAP(weights, RATE, (MOMENTUM, MEMORY), weight_decay=0, precondition_frequency=REFRESH).step


for make in (own, library):
    torch.manual_seed(0)
    network, spent = MLP(Space.bits(32), width=96), 0.0
    step = make(list(network.parameters()))
    for _ in range(STEPS):
        x = (torch.rand(256, 32) < 0.5).float()
        loss = (network(x) - x[:, :4].sum(1) % 2).square().mean()
        network.zero_grad()
        loss.backward()
        began = time.process_time()
        step()
        spent += time.process_time() - began
    print(f"{make.__name__}: {1000 * spent / STEPS:.2f} ms a step, final loss {loss.item():.4f}")
