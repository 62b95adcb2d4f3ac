"""Run the grower on an emulated ARM CPU: its LLVM code is compiled for that CPU, and linked into a small program."""

import subprocess
import sys

import llvmlite.binding as llvm
import numpy as np

from daskrr.kernels.growing import grow

TRIPLE = "aarch64-unknown-linux-gnu"
TOOLS = "aarch64-linux-gnu-as", "aarch64-linux-gnu-ld", "qemu-aarch64"

# Calls `run`, and prints the memory that holds all arrays. LLVM also expects a C library's memset and memcpy.
START = """
    .globl _start, memset, memcpy, arrays
_start:
    bl run
    mov x0, 1; ldr x1, =arrays; ldr x2, =end; sub x2, x2, x1; mov x8, 64; svc 0
    mov x0, 0; mov x8, 93; svc 0
memset:
    cbz x2, 1f; sub x2, x2, 1; strb w1, [x0, x2]; b memset
memcpy:
    cbz x2, 1f; sub x2, x2, 1; ldrb w3, [x1, x2]; strb w3, [x0, x2]; b memcpy
1:  ret
    .data
    .balign 64
arrays:
    .incbin "arrays"
end:
"""


def compile_for(cpu, code, path):
    """Write the grower's object file. Returns its symbol and the types of its arguments."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(TRIPLE).create_target_machine(cpu, opt=3, reloc="pic", codemodel="small")
    module = llvm.parse_assembly(code)
    module.triple, module.data_layout = TRIPLE, str(machine.target_data)
    for function in module.functions:
        if function.name.startswith("_ZN7cpython"):
            function.linkage = "internal"  # So that it is dropped, and with it every use of Python.
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(3))
    builder.getModulePassManager().run(module, builder)
    path.write_bytes(machine.emit_object(module))
    kernel = next(function for function in module.functions if "5_grow" in function.name)
    return machine, kernel.name, [str(argument.type) for argument in kernel.arguments]


def flattened(arguments):
    for argument in arguments:
        yield from flattened(argument) if isinstance(argument, tuple) else [argument]


def run_grower(compiled, arguments, folder):
    """The grower's arrays after it has run under QEMU, beside `grower.o` in `folder`."""
    machine, symbol, types = compiled
    memory, values, places = bytearray(64), ["@arrays", "@arrays"], []  # First come its result and its exception.
    for argument in flattened(arguments):
        if isinstance(argument, np.ndarray):
            places.append((argument.dtype, argument.size, len(memory)))
            values += [f"getelementptr (i8, ptr @arrays, i64 {len(memory)})", argument.size]
            memory += argument.tobytes() + bytes(-argument.nbytes % 64)
        elif types[len(values)] == "double":
            values.append(f"0x{np.float64(argument).view(np.uint64):016X}")
        else:
            values.append(int(argument))
    call = ", ".join(f"{kind} {value}" for kind, value in zip(types, values, strict=True))
    caller = llvm.parse_assembly(f"""
        target triple = "{TRIPLE}"
        @arrays = external dso_local global i8
        declare i32 @"{symbol}"({", ".join(types)})
        define void @run() {{
            call i32 @"{symbol}"({call})
            ret void
        }}
    """)
    (folder / "run.o").write_bytes(machine.emit_object(caller))
    (folder / "arrays").write_bytes(memory)
    (folder / "start.s").write_text(START)
    subprocess.run([TOOLS[0], "start.s", "-o", "start.o"], cwd=folder, check=True)
    subprocess.run([TOOLS[1], "start.o", "run.o", "grower.o", "-o", "program"], cwd=folder, check=True)
    with open(folder / "after", "wb") as after:  # 256 bits is the length of a Graviton 3's vectors.
        subprocess.run(
            [TOOLS[2], "-cpu", "max,sve256=on", "program"], cwd=folder, stdout=after, check=True, timeout=300
        )
    return [np.frombuffer((folder / "after").read_bytes(), *place) for place in places]


if __name__ == "__main__":  # Print the grower's LLVM code. A cached kernel has none.
    fresh = grow._grow.compile_afresh()[0]
    sys.stdout.write(fresh.inspect_llvm(fresh.signatures[0]))
