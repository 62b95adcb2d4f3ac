"""`daskrr compile`."""

import pkgutil
from importlib import import_module

import click


@click.command("compile")
def compile_kernels() -> None:
    """Fill the kernel cache for this kind of CPU, as when an image is built.

    NUMBA_CACHE_DIR chooses the folder. Later runs need only read it.
    """
    from daskrr import kernels
    from daskrr.kernels.compiler import KERNELS

    for module in pkgutil.walk_packages(kernels.__path__, f"{kernels.__name__}."):
        import_module(module.name)
    for kernel in KERNELS:
        kernel.compile()
        if kernel.folder is None:
            raise OSError("The kernels can't be kept in any folder. Set NUMBA_CACHE_DIR to one that can be written.")
    click.echo(f"{len(KERNELS)} kernels are ready in {', '.join(sorted({str(kernel.folder) for kernel in KERNELS}))}")
