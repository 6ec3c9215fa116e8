"""The command on XLA's CPU plug-in, behind a mock that records its calls and can spoil them."""

import json

from support.command import ROOT, Command

PLUGIN = ROOT / "build" / "pjrt" / "xla_plugins" / "xla_cpu_pjrt" / "xla_cpu_pjrt.so"
NOTHING = {"buffers": 0, "executables": 0, "events": 0, "errors": 0}


class OnPlugin(Command):
    """The settings are those of tests/plugins/mock_pjrt.cpp."""

    def mocked(self, **settings):
        more = {f"MOCK_PJRT_{name.upper()}": str(value) for name, value in settings.items()}
        return OnPlugin(self.program, self.folder, self.flags, self.environment | more)

    def with_flags(self, *flags):
        return OnPlugin(self.program, self.folder, flags, self.environment)

    def __call__(self, *arguments):
        """Every use of the plug-in must leave nothing behind, whether it fails or not."""
        (self.folder / "pjrt.log").unlink(missing_ok=True)
        result = super().__call__(*arguments)
        assert result.returncode >= 0, result.stderr
        assert self.logged("alive") in ([], [NOTHING]), result.stderr
        return result

    def logged(self, kind):
        """From the last process."""
        log = self.folder / "pjrt.log"
        entries = map(json.loads, log.read_text().splitlines()) if log.exists() else []
        return [entry[kind] for entry in entries if kind in entry]

    def computed(self, model, inputs, *arguments):
        """The outputs, and the nodes that fell back to the CPU."""
        report = self.json("run", *self.save(model, inputs), *arguments, "-o", "outputs")
        return self.written(report), report["cpu_fallbacks"]
