from tests.worker.conftest import stream

__all__ = ["stream"]
