"""CuPy, Numba and PyTorch behind the same few methods. Only `compute` launches a kernel."""

import driver
import numpy

if not driver.ON_GPU:
    import static_runtime


class CuPy:
    name = "cupy"

    def __init__(self):
        if not driver.ON_GPU:
            static_runtime.replace_in_cupy()
        import cupy

        self.cupy, self.out_of_memory = cupy, cupy.cuda.memory.OutOfMemoryError
        self.upload, self.download = cupy.asarray, cupy.asnumpy

    def empty(self, size, device=0):
        with self.cupy.cuda.Device(device):
            return self.cupy.empty(size, "u1")

    def used(self):
        return self.cupy.get_default_memory_pool().used_bytes()

    def empty_cache(self):
        self.cupy.get_default_memory_pool().free_all_blocks()

    def compute(self, start):
        value = self.upload(start)
        for step in range(1, 9):
            value = (self.cupy.tile(value, (step, 1)) @ value)[-len(start) :] % 7 + value.T % 2
            self.empty_cache()
        return self.download(value)


class Numba:
    name = "numba"

    def __init__(self):
        from numba import cuda

        self.cuda, self.out_of_memory = cuda, cuda.cudadrv.driver.CudaAPIError
        self.upload = cuda.to_device

    def download(self, array):
        return array.copy_to_host()

    def empty(self, size, device=0):
        with self.cuda.gpus[device]:
            return self.cuda.device_array(size, "u1")

    def used(self):
        context = self.cuda.current_context()
        context.memory_manager.deallocations.clear()
        free, total = context.get_memory_info()
        return total - free

    def empty_cache(self):
        self.cuda.current_context().memory_manager.deallocations.clear()

    def compute(self, start):
        global cuda
        from numba import cuda

        @cuda.jit
        def advance(old, new):
            i = cuda.grid(1)
            if i < new.size:
                new[i] = (3 * old[i % old.size] + old[(7 * i) % old.size]) % 7

        value = self.upload(start.ravel())
        for _ in range(30):
            new = self.cuda.device_array(value.size + 1000, start.dtype)
            advance.forall(new.size)(value, new)
            value = new
        return self.download(value)


class Torch:
    name = "torch"

    def __init__(self):
        import torch

        self.torch, self.out_of_memory = torch, torch.cuda.OutOfMemoryError
        self.used, self.empty_cache = torch.cuda.memory_allocated, torch.cuda.empty_cache

    def upload(self, array):
        return self.torch.from_numpy(array).cuda()

    def download(self, tensor):
        return tensor.detach().cpu().numpy()

    def empty(self, size, device=0):
        return self.torch.empty(size, dtype=self.torch.uint8, device=f"cuda:{device}")

    def compute(self, start):
        """Trains, since PyTorch runs backward passes on threads of its own."""
        torch, inputs = self.torch, self.upload(start)
        torch.manual_seed(1)
        layers = torch.nn.Linear(len(start), 512), torch.nn.Tanh(), torch.nn.Linear(512, 8)
        model, losses = torch.nn.Sequential(*layers).cuda(), []
        optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
        for step in range(1, 9):
            batch = inputs.repeat(step, 1)
            loss = torch.nn.functional.mse_loss(model(batch), batch[:, :8])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
            self.empty_cache()
        return numpy.array(losses)


def load(name):
    return {framework.name: framework for framework in (CuPy, Numba, Torch)}[name]()
