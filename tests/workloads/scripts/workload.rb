# Allocates on command and reports Ruby's own totals. It collects only while it works.
require "json"

KEPT = Array.new(100_000)

def allocate(count)
  GC.enable
  count.times do |i|
    fresh = [i, i.to_s]
    KEPT[i / 10 % KEPT.size] = fresh if i % 10 == 0
  end
  GC.start
  GC.disable
  KEPT.compact.sum { |_, name| name.size }
end

# Collects as often as a program can.
def make_garbage(count)
  GC.enable
  count.times { |i| _ = [i] }
  GC.disable
end

def timed
  start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
  yield
  Process.clock_gettime(Process::CLOCK_MONOTONIC) - start
end

def obey(command, count)
  case command
  when "totals"
    { minor: GC.stat(:minor_gc_count), major: GC.stat(:major_gc_count), pause_ns: GC.total_time }
  when "run" then allocate(count)
  when "measure" then GC.measure_total_time = count != 0
  when "time" then timed { allocate(count) }
  when "time-garbage" then timed { make_garbage(count) }
  when "exit" then exit count
  end
end

GC.disable
$stdout.sync = true
puts "ready"
$stdin.each_line do |line|
  command, count = line.split
  puts obey(command, count.to_i).to_json
end
