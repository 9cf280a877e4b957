"""What the tests of launchers share. They run in the folder of a virtual host."""

import gc
import signal
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import xclmatch


class Host:
    def journal(self, event):
        lines = [line.split() for line in Path("virtual/journal").read_text().splitlines()]
        return [words[2:] for words in lines if words[1] == event]

    @contextmanager
    def steering(self, address, control, value=""):
        file = Path("virtual", address, control)
        file.write_text(value)
        try:
            yield
        finally:
            file.unlink()

    @contextmanager
    def refusing(self, *phrases, kind=xclmatch.UsageError):
        """Demands an error with these phrases and a fix, before anything has run."""
        runs = len(self.journal("execute"))
        with pytest.raises(kind) as caught:
            yield
        message = str(caught.value)
        assert all(phrase in message for phrase in phrases), message
        assert caught.value.fix and caught.value.fix in message
        assert not any(word in message for word in (" --", "&mut", "launcher_with")), message
        assert len(self.journal("execute")) == runs

    def interrupt(self, wait):
        """Has another thread, which needs the GIL to get that far, send Ctrl-C during a wait."""

        def send():
            for _ in range(20):
                time.sleep(0.005)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

        sender = threading.Thread(target=send)
        with pytest.raises(KeyboardInterrupt):
            sender.start()
            wait()
        sender.join()

    def wait_until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)


@pytest.fixture
def host():
    # The exceptions of an earlier test may still refer to its cards.
    gc.collect()
    Path("virtual/journal").write_text("")
    return Host()
