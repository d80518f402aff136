"""What a module really does, by running it."""

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode


def counted_macs(module, *inputs):
    """By PyTorch's own counter, which does not see into fused attention."""
    torch.backends.mha.set_fastpath_enabled(False)
    with torch.no_grad(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        module.eval()(*inputs)
    torch.backends.mha.set_fastpath_enabled(True)
    return counter.get_total_flops() // 2


def pixels_read(module, shape, unit):
    """The box of pixels whose change changes a unit of the output, and their number. It needs no gradients."""
    torch.manual_seed(0)
    module, size = module.eval().double(), shape[2:]
    image, read = torch.randn(shape, dtype=torch.float64), []
    with torch.no_grad():
        before = module(image.clone())[(0, slice(None), *unit)]
        for pixel in torch.ones(size).nonzero().tolist():
            changed = image.clone()
            changed[(0, slice(None), *pixel)] += 100 * torch.randn(shape[1], dtype=torch.float64)
            if not torch.allclose(module(changed)[(0, slice(None), *unit)], before, rtol=0, atol=1e-11):
                read.append(pixel)
    return tuple((min(axis), max(axis)) for axis in zip(*read)), len(read)


def runs(module, *shape):
    try:
        with torch.no_grad():
            module.eval()(torch.zeros(shape))
    except (RuntimeError, ValueError, AssertionError):
        return False
    return True


def saved_bytes(module, *shape):
    """What the saved-tensor hooks see in a training pass: distinct storages, but for parameters and buffers."""
    own = {tensor.untyped_storage().data_ptr() for tensor in (*module.parameters(), *module.buffers())}
    seen = {}  # the storages stay alive, so that no address is used twice

    def pack(tensor):
        seen[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor):
        module.train()(torch.randn(shape))
    return sum(storage.nbytes() for address, storage in seen.items() if address not in own)
