import java.io.BufferedReader;
import java.io.FileReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;

/**
 * Prints "ready PID", then answers each line of its input with one line of JSON.
 *
 * <pre>
 * thread NAME       start a worker, and give its TID
 * bytes TID         the JVM's own count for a worker, once it is parked
 * start TID BYTES   have it allocate about so much
 * stop TID          end that early, and give its count
 * exit TID          end it
 * threads N BYTES   N threads that allocate and exit: [[TID, count], ...]
 * retain BYTES      keep so much alive, which gives collections some work
 * gc                System.gc()
 * dump              a safepoint that is no collection
 * slow ROUNDS       System.gc() while a thread is in a loop without safepoint polls
 * churn MS          allocate for so long, and give the objects per second
 * </pre>
 */
public class Workload {
    static final com.sun.management.ThreadMXBean THREADS =
            (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    static final Map<Long, Worker> workers = new HashMap<>();
    static final List<Object> retained = new ArrayList<>();
    static volatile boolean spinning;
    static long spun;

    static class Worker extends Thread {
        final Object[] recent = new Object[256];
        final boolean once;
        volatile long tid, toAllocate, finalCount;
        volatile boolean stopping, quitting;
        long random = 1;

        Worker(String name, long bytes, boolean once) {
            super(name);
            this.toAllocate = bytes;
            this.once = once;
            setDaemon(true);
        }

        /** Mostly small objects, and now and then one that does not fit in a TLAB. */
        int allocateOne() {
            random = random * 6364136223846793005L + 1442695040888963407L;
            int bits = (int) (random >>> 40);
            int length = (bits & 0xffff) == 0 ? 1_500_000 : bits >> 16;
            recent[bits & 0xff] = new byte[length];
            return length + 16;
        }

        void allocate() {
            for (long left = toAllocate; left > 0 && !stopping; ) {
                left -= allocateOne();
            }
            toAllocate = 0;
        }

        @Override
        public void run() {
            tid = firstNumber("/proc/thread-self/stat");
            if (once) {
                allocate();
                finalCount = THREADS.getThreadAllocatedBytes(getId());
                return;
            }
            while (!quitting) {
                if (toAllocate > 0) {
                    allocate();
                }
                LockSupport.park();
            }
        }

        long countOnceParked() throws InterruptedException {
            while (tid == 0 || toAllocate > 0 || getState() != State.WAITING) {
                Thread.sleep(1);
            }
            return THREADS.getThreadAllocatedBytes(getId());
        }
    }

    static long firstNumber(String path) {
        try (BufferedReader reader = new BufferedReader(new FileReader(path), 64)) {
            return Long.parseLong(reader.readLine().split(" ")[0]);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    static Object shortLived(long count, long bytes) throws InterruptedException {
        List<String> results = new ArrayList<>();
        for (long i = 0; i < count; i++) {
            Worker worker = new Worker("short-lived", bytes + 1000 * i, true);
            worker.start();
            worker.join();
            results.add("[" + worker.tid + ", " + worker.finalCount + "]");
        }
        return results;
    }

    /** With -XX:-UseCountedLoopSafepoints, C2 leaves the polls out of this loop. */
    static long spin(int rounds) {
        long value = 1;
        spinning = true;
        for (int i = 0; i < rounds; i++) {
            value = (value * 31 + i) ^ (value >>> 7);
        }
        return value;
    }

    static void collectDuringLoop(int rounds) throws InterruptedException {
        for (int i = 0; i < 30_000; i++) {
            spun += spin(200);
        }
        spinning = false;
        Thread spinner = new Thread(() -> spun += spin(rounds));
        spinner.start();
        while (!spinning) {
            Thread.sleep(1);
        }
        System.gc();
        spinner.join();
    }

    static long churn(long ms) {
        Worker worker = new Worker("unstarted", 0, true);
        long start = System.nanoTime(), objects = 0, elapsed;
        do {
            for (int i = 0; i < 10_000; i++, objects++) {
                worker.allocateOne();
            }
        } while ((elapsed = System.nanoTime() - start) < ms * 1_000_000);
        return (long) (objects * 1e9 / elapsed);
    }

    static Object execute(String[] words) throws InterruptedException {
        long first = words.length > 1 && words[1].matches("\\d+") ? Long.parseLong(words[1]) : 0;
        long second = words.length > 2 ? Long.parseLong(words[2]) : 0;
        Worker worker = workers.get(first);
        switch (words[0]) {
            case "thread":
                worker = new Worker(words[1], 0, false);
                worker.start();
                worker.countOnceParked();
                workers.put(worker.tid, worker);
                return worker.tid;
            case "bytes":
                return worker.countOnceParked();
            case "start":
                worker.stopping = false;
                worker.toAllocate = second;
                LockSupport.unpark(worker);
                return true;
            case "stop":
                worker.stopping = true;
                return worker.countOnceParked();
            case "exit":
                worker.quitting = true;
                LockSupport.unpark(worker);
                worker.join();
                return true;
            case "threads":
                return shortLived(first, second);
            case "retain":
                for (long left = first; left > 0; left -= 64) {
                    retained.add(new byte[48]);
                }
                return true;
            case "gc":
                System.gc();
                return true;
            case "dump":
                return Thread.getAllStackTraces().size();
            case "slow":
                collectDuringLoop((int) first);
                return true;
            case "churn":
                return churn(first);
            default:
                throw new IllegalArgumentException("no command " + words[0]);
        }
    }

    public static void main(String[] arguments) throws IOException, InterruptedException {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        System.out.println("ready " + firstNumber("/proc/self/stat"));
        for (String line; (line = input.readLine()) != null; ) {
            System.out.println(execute(line.split(" ")));
        }
    }
}
