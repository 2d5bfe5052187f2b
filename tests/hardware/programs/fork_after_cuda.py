import multiprocessing
import sys

import torch


def work():
    torch.ones(1).to("cuda")


work()
child = multiprocessing.get_context("fork").Process(target=work)
child.start()
child.join()
sys.exit(child.exitcode)
