"""A server in a process of its own, so that it can be frozen and killed."""

import signal


class Peer:
    process = None
    is_frozen = False

    def start(self):
        raise NotImplementedError

    def stop(self, gently=False):
        if self.process:
            self.thaw()
            self.process.terminate() if gently else self.process.kill()
            self.process.wait(30)
            self.process = None

    def restart(self):
        self.stop()
        self.start()

    def freeze(self):
        self.is_frozen = True
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)
        self.is_frozen = False

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
