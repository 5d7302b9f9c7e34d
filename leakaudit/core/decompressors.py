"""Libraries for the rarer formats, behind the interface of the standard library's decompressors.

Each is imported at its first use, and raises `OSError` on damage.
"""

import io

from leakaudit.core.limits import KIB

SNAPPY = b"\xff\x06\0\0sNaPpY"


class Lz4:
    def __init__(self) -> None:
        import lz4.frame

        self._frame = lz4.frame.LZ4FrameDecompressor()
        self.needs_input, self.eof, self.unused_data = True, False, b""

    def decompress(self, data: bytes, max_length: int) -> bytes:
        try:
            output: bytes = self._frame.decompress(data, max_length)
        except RuntimeError as error:
            raise OSError from error
        self.needs_input, self.eof = self._frame.needs_input, self._frame.eof
        self.unused_data = self._frame.unused_data or b""
        return output


class Brotli:
    unused_data = b""  # the library takes that for damage

    def __init__(self) -> None:
        import brotli

        self._stream, self._error = brotli.Decompressor(), brotli.error
        self.needs_input, self.eof = True, False

    def decompress(self, data: bytes, max_length: int) -> bytes:
        try:
            output: bytes = self._stream.process(data, output_buffer_limit=max_length)
        except self._error as error:
            raise OSError from error
        self.needs_input = not output and self._stream.can_accept_more_data()
        self.eof = self._stream.is_finished()
        return output


class Snappy:
    """The framing format. It has no end mark, and a chunk holds at most 64 KiB."""

    unused_data = b""

    def __init__(self) -> None:
        self._input = bytearray()
        self.needs_input, self.eof = True, False

    def decompress(self, data: bytes, max_length: int) -> bytes:
        import cramjam

        self._input += data
        self.eof = self.needs_input and not self._input
        size = 4 + int.from_bytes(self._input[1:4], "little")
        self.needs_input = len(self._input) < size
        if self.needs_input:
            return b""
        chunk = bytes(self._input[:size])
        del self._input[:size]
        try:
            return bytes(cramjam.snappy.decompress(SNAPPY + chunk))
        except cramjam.DecompressionError as error:
            raise OSError from error


class Deflate64:
    """The library has no bound on its output, so it gets little input at a time."""

    unused_data = b""

    def __init__(self) -> None:
        import inflate64

        self._stream = inflate64.Inflater()
        self._input = io.BytesIO()
        self.needs_input, self.eof = True, False

    def decompress(self, data: bytes, max_length: int) -> bytes:
        if data:
            self._input = io.BytesIO(data)
        piece = self._input.read(KIB)
        try:
            output: bytes = self._stream.inflate(piece)
        except ValueError as error:
            raise OSError from error
        self.needs_input, self.eof = not piece, self._stream.eof
        return output
