"""Random programs of views, copies, scalars, writes and DLPack exchanges give the same arrays as in NumPy."""

import copy
import random

import numpy as np
import pytest

import triga

IS_HOST = triga.default_device().backend == "host"
# Fewer seeds on other devices, which compile each kernel.
SEED_COUNT = 300 if IS_HOST else 3
STEP_COUNT = 30


class Program:
    """Runs each statement for Triga and for NumPy, on variables of the same names."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.actual = {"xp": triga, "np": np, "copy": copy}
        self.expected = {"xp": np, "np": np, "copy": copy}
        self.names = []
        self.statements = []
        dtype = self.random.choice(["int32", "float32", "complex64"])
        self.run_statement(f"a = np.arange(24).reshape(2, 3, 4).astype('{dtype}')")
        self.run_statement("v0 = xp.asarray(a.copy())")
        self.names = ["v0", "a"] if IS_HOST else ["v0"]

    def run_statement(self, statement):
        """Returns whether `statement` succeeded. Triga and NumPy must raise the same exception type, if any."""
        self.statements.append(statement)
        errors = []
        for variables in (self.actual, self.expected):
            try:
                exec(statement, variables)
                errors.append(None)
            except (TypeError, ValueError, IndexError) as error:
                errors.append(error)
        assert type(errors[0]) is type(errors[1]), (errors, self.format_source())
        return errors[0] is None

    def format_source(self):
        return "\n".join(self.statements)

    def compare_variable(self, name):
        actual, expected = np.asarray(self.actual[name]), np.asarray(self.expected[name])
        np.testing.assert_array_equal(actual, expected, f"{name} after\n{self.format_source()}", strict=True)

    def choose_key(self, shape, allow_arrays):
        def choose_item(extent):
            sample = self.random.random()
            if extent and sample < 0.25:
                index = self.random.randrange(extent)
                return self.random.choice([f"{index}", f"{index}", f"np.int64({index})"])
            if extent and sample < 0.4 and allow_arrays:
                return str(self.random.sample(range(extent), min(extent, 2)))
            return self.random.choice([":", ":", ":", "1:", ":-1", "::2", "::-1", ":2"])

        items = [choose_item(extent) for extent in shape[: self.random.randint(0, len(shape) + 1)]]
        if self.random.random() < 0.2:
            items.insert(self.random.randint(0, len(items)), "None")
        return ", ".join([*items, "..."] if self.random.random() < 0.2 else items) or "()"

    def choose_shape(self, size):
        shape = []
        while size > 1 and len(shape) < 2 and self.random.random() < 0.6:
            shape.append(self.random.choice([extent for extent in range(1, size + 1) if size % extent == 0]))
            size //= shape[-1]
        return (*shape, size)

    def choose_expression(self, x):
        """Returns a random expression of the Triga array `x`."""
        value = self.expected[x]
        shape, ndim, choose = value.shape, value.ndim, self.random.choice
        order = tuple(self.random.sample(range(ndim), ndim))
        reshapes = [f"xp.reshape({x}, {self.choose_shape(value.size)}{choose(['', '', ', copy=True'])})"] * 4
        expressions = [
            *[f"{x}[{self.choose_key(shape, allow_arrays=True)}]"] * 5,
            *reshapes,
            *[f"xp.permute_dims({x}, {order})", f"{x}.T", f"xp.flip({x})", f"xp.expand_dims({x}, axis=0)"],
            *[f"xp.real({x})", f"xp.imag({x})", f"xp.broadcast_to({x}, {(2, *shape)})"],
            *[x, f"xp.asarray({x})", f"xp.asarray({x}, copy=True)", f"xp.astype({x}, {x}.dtype, copy=False)"],
            *[f"{x}.copy()", f"copy.deepcopy({x})", f"xp.astype({x}, {x}.dtype)", f"xp.zeros_like({x})"],
            *[f"{x} + 1", f"xp.conj({x})", f"{x} - xp.flip({x})", f"xp.sum({x}, dtype={x}.dtype)"],
            f"{x} * np.{choose(['int8', 'int32', 'int64', 'float32', 'float64', 'complex64'])}(2)",
        ]
        if ndim > 0:
            axis = self.random.randrange(ndim)
            expressions += [f"xp.concat([{x}], axis={axis})", f"xp.sum({x}, axis={axis}, dtype={x}.dtype)"]
            expressions += [f"xp.roll({x}, 1, axis={axis})", f"xp.reshape({x}, (-1,), copy=False)"]
            expressions += [f"xp.unstack({x}, axis={axis})[0]"] if shape[axis] else []
        if ndim > 1:
            extent = min(shape[:2])
            expressions += [f"xp.einsum('ii...->...i', {x}[:{extent}, :{extent}])", f"xp.einsum('ij...->ji...', {x})"]
        if IS_HOST and isinstance(value, np.ndarray):
            expressions += [f"np.from_dlpack({x})"] * 3
        return choose(expressions)

    def run_random_step(self):
        x = self.random.choice(self.names)
        value, is_triga = self.expected[x], isinstance(self.actual[x], triga.Array)
        step_index = len(self.statements)
        match self.random.choice(["define"] * 6 + ["assign", "assign", "update", "update", "read", "delete"]):
            case "define" if value.size <= 200:
                key = self.choose_key(value.shape, allow_arrays=False)
                imports = [
                    f"xp.from_dlpack({x})",
                    f"xp.from_dlpack({x}[{key}][...])",
                    f"xp.from_dlpack({x}, copy=True)",
                ]
                expression = self.choose_expression(x) if is_triga else self.random.choice(imports)
                if self.run_statement(f"v{step_index} = {expression}"):
                    self.names.append(f"v{step_index}")
            case "assign":
                key = self.choose_key(value.shape, allow_arrays=True)
                self.run_statement(f"{x}[{key}] {self.random.choice(['=', '=', '+='])} {step_index}")
            case "update":
                self.run_statement(
                    f"{x} += {f'xp.flip({x})' if is_triga and self.random.random() < 0.5 else step_index}"
                )
            case "read":
                self.compare_variable(x)
            case "delete" if len(self.names) > 2:
                self.run_statement(f"del {x}")
                self.names.remove(x)


@pytest.mark.parametrize("seed", range(SEED_COUNT))
def test_random_program_matches_numpy(seed):
    program = Program(seed)
    for _ in range(STEP_COUNT):
        program.run_random_step()
    for name in program.names:
        program.compare_variable(name)
