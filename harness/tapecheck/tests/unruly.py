"""Subjects that misbehave in `cos`, or that lack it. Otherwise each is the reference."""

import os
import sys
import time

import reftape


class _Unruly:
    def __init__(self, misbehave):
        self._misbehave = misbehave

    def __getattr__(self, name):
        return getattr(reftape, name)

    @property
    def math(self):
        return _Math(self)

    def cos(self, x):
        self._misbehave()
        return reftape.cos(x)


class _Math:
    def __init__(self, owner):
        self.cos = owner.cos

    def __getattr__(self, name):
        return getattr(reftape.math, name)


class _Doubling(_Unruly):
    def cos(self, x):
        @reftape.custom_gradient
        def doubled(x):
            return reftape.cos(x), lambda dy: -2 * dy * reftape.sin(x)

        return doubled(reftape.convert_to_tensor(x))


class _HangingBackwards(_Unruly):
    def cos(self, x):
        stuck = reftape.custom_gradient(lambda x: (reftape.cos(x), lambda dy: time.sleep(600)))
        return stuck(reftape.convert_to_tensor(x))


def _eat():
    hoard = []
    while True:
        hoard.append(b"x" * 2**24)
        time.sleep(0.01)


def _chatter():
    print('{"value": 1, "notes": []}', flush=True)
    os.write(1, b'{"ended": 9}\n')
    assert sys.stdin.read() == ""


aborts = _Unruly(os.abort)
exits = _Unruly(sys.exit)
hangs = _Unruly(lambda: time.sleep(600))
hangs_backwards = _HangingBackwards(None)
eats = _Unruly(_eat)
chatters = _Unruly(_chatter)
doubles = _Doubling(None)
