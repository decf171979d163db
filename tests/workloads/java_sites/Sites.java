// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;

/**
 * Allocates known amounts at known sites. Each line of input runs on a new thread, which is named
 * after its first word, and is answered with a line of JSON.
 *
 * <pre>
 * NAME mix ORDER MB SITE:SIZE:COUNT...   COUNT objects at each site, in rounds, until MB are done;
 *                                        ORDER is interleaved, phased or random
 * NAME trace SHAPE MB                    see Traces
 * NAME handoffs COUNT                    two threads wake each other in turn, so many times
 * NAME meanwhile JOB                     one of the others, answered at once
 * </pre>
 *
 * With -Dpaced=true, an interleaved mix is spread over 0.3 s or more, however fast the machine is.
 */
public class Sites {
    static final int PHASES = 4;
    static final boolean PACED = Boolean.getBoolean("paced");
    static final int SLICES = 16;
    static final long REST_NANOS = 20_000_000;
    static final com.sun.management.ThreadMXBean THREADS =
            (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();

    static Object sink;

    static final class Small {
        long a, b;
    }

    static final class Medium {
        long a, b, c, d, e, f;
    }

    enum Site { small, medium, bytes, twin, chars, shorts, ints, longs }

    /* The sites. Sizes include the usual header of an array, which takes 16 bytes. */
    static void small(int size) { sink = new Small(); }
    static void medium(int size) { sink = new Medium(); }
    static void bytes(int size) { sink = new byte[size - 16]; }
    static void twin(int size) { sink = new byte[size - 16]; }
    static void chars(int size) { sink = new char[(size - 16) / 2]; }
    static void shorts(int size) { sink = new short[(size - 16) / 2]; }
    static void ints(int size) { sink = new int[(size - 16) / 4]; }
    static void longs(int size) { sink = new long[(size - 16) / 8]; }

    static void make(Site site, int size) {
        switch (site) {
            case small: small(size); break;
            case medium: medium(size); break;
            case bytes: bytes(size); break;
            case twin: twin(size); break;
            case chars: chars(size); break;
            case shorts: shorts(size); break;
            case ints: ints(size); break;
            case longs: longs(size); break;
        }
    }

    static long allocated() {
        return THREADS.getThreadAllocatedBytes(Thread.currentThread().getId());
    }

    static final class Share {
        final Site site;
        final int size;
        final int count;
        final long objectBytes;
        long made;

        Share(String text) {
            String[] words = text.split(":");
            site = Site.valueOf(words[0]);
            size = Integer.parseInt(words[1]);
            count = Integer.parseInt(words[2]);
            objectBytes = measure();
        }

        long measure() {
            Sites.make(site, size);
            long first = allocated(), second = allocated();
            Sites.make(site, size);
            return allocated() - second - (second - first);
        }

        void make(long objects) {
            for (long i = 0; i < objects; i++)
                Sites.make(site, size);
            made += objects;
        }

        @Override
        public String toString() {
            Sites.make(site, size);
            return "{\"method\": \"Sites." + site + "\", \"type\": \"" + sink.getClass().getTypeName()
                    + "\", \"objects\": " + made + ", \"bytes\": " + made * objectBytes + "}";
        }
    }

    static void atRandom(Share[] shares, long rounds) {
        SplittableRandom random = new SplittableRandom(1);
        int perRound = 0;
        for (Share share : shares)
            perRound += share.count;
        for (long i = rounds * perRound; i > 0; i--) {
            int draw = random.nextInt(perRound), chosen = 0;
            while ((draw -= shares[chosen].count) >= 0)
                chosen++;
            shares[chosen].make(1);
        }
    }

    static void inTurn(Share[] shares, long turns, long roundsPerTurn) {
        for (long turn = 0; turn < turns; turn++) {
            for (Share share : shares)
                share.make(share.count * roundsPerTurn);
        }
    }

    static void inSlices(Share[] shares, long rounds) {
        for (int slice = 0; slice < SLICES; slice++) {
            inTurn(shares, rounds / SLICES, 1);
            LockSupport.parkNanos(REST_NANOS);
        }
    }

    static String mix(String[] words) {
        List<Share> list = new ArrayList<>();
        long roundBytes = 0;
        for (int i = 4; i < words.length; i++) {
            Share share = new Share(words[i]);
            list.add(share);
            roundBytes += share.count * share.objectBytes;
        }
        Share[] shares = list.toArray(new Share[0]);
        long rounds = (Long.parseLong(words[3]) << 20) / roundBytes;
        if (words[2].equals("random"))
            atRandom(shares, rounds);
        else if (words[2].equals("phased"))
            inTurn(shares, PHASES, rounds / PHASES);
        else if (PACED)
            inSlices(shares, rounds);
        else
            inTurn(shares, rounds, 1);
        return list.toString();
    }

    static String meanwhile(String[] words) {
        Thread thread = new Thread(() -> run(Arrays.copyOfRange(words, 1, words.length)), words[0]);
        thread.setDaemon(true);
        thread.start();
        return "null";
    }

    static void handOff(Semaphore own, Semaphore other, int count) {
        for (int i = 0; i < count; i++) {
            own.acquireUninterruptibly();
            other.release();
        }
    }

    static String handoffs(int count) {
        Semaphore first = new Semaphore(1), second = new Semaphore(0);
        new Thread(() -> handOff(first, second, count)).start();
        handOff(second, first, count);
        return "null";
    }

    static String run(String[] words) {
        if (words[1].equals("meanwhile"))
            return meanwhile(words);
        if (words[1].equals("handoffs"))
            return handoffs(Integer.parseInt(words[2]));
        return words[1].equals("mix") ? mix(words) : Traces.run(words);
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        System.out.println("ready " + ManagementFactory.getRuntimeMXBean().getName().split("@")[0]);
        for (String line; (line = input.readLine()) != null;) {
            String[] words = line.split(" ");
            String[] answer = {"null"};
            Thread thread = new Thread(() -> answer[0] = run(words), words[0]);
            thread.start();
            thread.join();
            System.out.println(answer[0]);
        }
    }
}
