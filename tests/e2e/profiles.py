"""Runs `heaptop profile`, and reads the pprof file that it writes.

    run = Profiling("-p", target.pid)
    ...
    profile = run.profile()
    share = profile.within("small_site").bytes / profile.where(heap="glibc").bytes
"""

import collections
import gzip
import tempfile
from pathlib import Path

from harness import Heaptop

NO_STACK = "[no sampled stack]"
CUT_STACK = "[cut stack]"

Frame = collections.namedtuple("Frame", "function file line")


def varints(data, at=0):
    """Each number, and the position after it."""
    value = shift = 0
    for at in range(at, len(data)):
        value |= (data[at] & 0x7f) << shift
        shift += 7
        if data[at] < 0x80:
            yield value, at + 1
            value = shift = 0


def fields(message):
    """The values of a protobuf message by field number. pprof has only varints and bytes."""
    found = collections.defaultdict(list)
    at = 0
    while at < len(message):
        numbers = varints(message, at)
        (key, _), (value, at) = next(numbers), next(numbers)
        if key & 7:
            value, at = message[at:at + value], at + value
        found[key >> 3].append(value)
    return found


def scalars(message, *numbers):
    found = fields(message)
    return [found[number][0] if found[number] else 0 for number in numbers]


def packed(values):
    return [number for data in values for number, _ in varints(data)]


class Sample:
    """`frames` and `functions` are leaf first. `values` are by sample type."""

    def __init__(self, frames, values, labels):
        self.frames, self.values, self.labels = frames, values, labels
        self.functions = [frame.function for frame in frames]
        self.type = labels.get("allocation class")

    def __repr__(self):
        return f"{self.values} {self.labels} {' < '.join(self.functions)}\n"


class Samples(list):
    def total(self, sample_type):
        return sum(sample.values[sample_type] for sample in self)

    bytes = property(lambda self: self.total("alloc_space"))
    objects = property(lambda self: self.total("alloc_objects"))
    live_bytes = property(lambda self: self.total("inuse_space"))

    def within(self, function):
        return Samples(sample for sample in self if function in sample.functions)

    def of_type(self, name):
        return Samples(sample for sample in self if sample.type == name)

    def where(self, **labels):
        """By thread, tid, heap, comm or pid."""
        return Samples(sample for sample in self
                       if all(sample.labels.get(key) == str(labels[key]) for key in labels))

    def largest(self, sample_type="alloc_space"):
        return max(self, key=lambda sample: sample.values[sample_type])


def read_pprof(path):
    """Samples, with `comments`: the summary and then the notes. Fields are those of pprof.proto."""
    profile = fields(gzip.decompress(Path(path).read_bytes()))
    texts = [text.decode() for text in profile[6]]
    types = [texts[scalars(measure, 1)[0]] for measure in profile[1]]
    functions = {number: (texts[name], texts[file]) for number, name, file
                 in (scalars(function, 1, 2, 4) for function in profile[5])}
    locations = {location[1][0]: [Frame(*functions[function], line) for function, line
                                  in (scalars(line, 1, 2) for line in location[4])]
                 for location in map(fields, profile[4])}
    samples = Samples(
        Sample([frame for number in packed(sample[1]) for frame in locations[number]],
               dict(zip(types, packed(sample[2]))),
               {texts[key]: texts[value] for key, value
                in (scalars(label, 1, 2) for label in sample[3])})
        for sample in map(fields, profile[2]))
    samples.comments = [texts[number] for number in packed(profile[13])]
    return samples


class Profiling(Heaptop):
    """`heaptop profile`, writing to `path`, which has this `suffix`."""

    def __init__(self, *arguments, suffix=".pb.gz", **options):
        self._folder = tempfile.TemporaryDirectory(prefix="heaptop-test-")
        self.path = Path(self._folder.name, "profile" + suffix)
        super().__init__("profile", "-o", self.path, *arguments, **options)

    def profile(self, status=0):
        """Stops tracing now."""
        self.stop(status)
        return read_pprof(self.path)

    def profile_at_exit(self, status=0):
        """Ends the command's input, and waits for the run to end by itself."""
        self.close_input()
        self.wait()
        return self.profile(status)

    def kill(self):
        super().kill()
        self._folder.cleanup()
