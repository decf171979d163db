// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
import java.io.ByteArrayOutputStream;
import java.io.InputStream;
import java.lang.reflect.Array;
import java.nio.charset.StandardCharsets;
import java.util.StringJoiner;
import java.util.concurrent.Callable;

/** Allocates under stacks of several shapes, and answers with the JVM's own trace of that stack. */
public class Traces {
    static final int SIZE = 1024;
    /** How long a class stays after its last use, for a profiler to read its name. */
    static final long LINGER_MILLIS = 300;

    static long rounds;
    static Throwable trace;

    static void leaf(boolean last) {
        Sites.sink = last ? (trace = new Throwable()) : new float[SIZE / 4];
    }

    static void middle(boolean last) {
        leaf(last);
    }

    static void outer(boolean last) {
        middle(last);
    }

    static void loop() {
        for (long i = rounds; i >= 0; i--)
            outer(i == 0);
    }

    static void recurse(int depth) {
        if (depth > 0)
            recurse(depth - 1);
        else
            loop();
    }

    /** The JVM calls a static initializer itself, so its frames lie between the Java ones. */
    static class Initialized {
        static {
            loop();
        }
    }

    static class Base {
        void step(boolean last) {
        }
    }

    static class Late extends Base {
        @Override
        void step(boolean last) {
            loop();
        }
    }

    static Base target = new Base();

    static void load(boolean last) throws Exception {
        if (last)
            ((Base) Class.forName("Traces$Late").getDeclaredConstructor().newInstance()).step(true);
    }

    /** Compiled on the assumption that Base has no subclass, which fails while this is running. */
    static void assume(boolean last) throws Exception {
        target.step(last);
        load(last);
    }

    static void größe𐐀() {
        for (long i = rounds; i >= 0; i--) {
            Sites.sink = new String[200][];
            Sites.sink = new int[200][][];
            Sites.sink = Array.newInstance(Base.class, 200);
        }
    }

    public static class Copy00 implements Callable<Object> {
        @Override
        public Object call() {
            return new Copy00[SIZE];
        }
    }

    static class Loader extends ClassLoader {
        Class<?> define(String code) {
            byte[] bytes = code.getBytes(StandardCharsets.ISO_8859_1);
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    /** Classes of different names, each unloaded before the next is defined in its place. */
    static void unload() throws Exception {
        ByteArrayOutputStream code = new ByteArrayOutputStream();
        try (InputStream in = Traces.class.getResourceAsStream("Traces$Copy00.class")) {
            for (int b; (b = in.read()) >= 0;)
                code.write(b);
        }
        for (int copy = 10; copy < 14; copy++) {
            use(new Loader().define(code.toString("ISO-8859-1").replace("Copy00", "Copy" + copy)));
            Sites.sink = null;
            Thread.sleep(LINGER_MILLIS);
            System.gc();
            System.gc();
        }
    }

    static void use(Class<?> type) throws Exception {
        Callable<?> maker = (Callable<?>) type.getDeclaredConstructor().newInstance();
        for (long i = rounds / 16; i >= 0; i--)
            Sites.sink = maker.call();
    }

    static void shape(String name) throws Exception {
        if (name.equals("plain")) {
            loop();
        } else if (name.equals("initializer")) {
            Sites.sink = new Initialized();
        } else if (name.equals("deoptimized")) {
            for (int i = 200000; i >= 0; i--)
                assume(i == 0);
        } else if (name.equals("virtual")) {
            Runnable task = Traces::loop;
            ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class)
                    .invoke(null, task)).join();
        } else if (name.equals("names")) {
            größe𐐀();
        } else if (name.equals("unload")) {
            unload();
        } else {
            recurse(Integer.parseInt(name));
        }
    }

    static String run(String[] words) {
        StringJoiner frames = new StringJoiner(", ", "[", "]");
        rounds = (Long.parseLong(words[3]) << 20) / SIZE;
        trace = new Throwable();
        try {
            shape(words[2]);
        } catch (Exception error) {
            throw new AssertionError(error);
        }
        for (StackTraceElement frame : trace.getStackTrace()) {
            frames.add("[\"" + frame.getClassName() + "." + frame.getMethodName() + "\", \""
                    + frame.getFileName() + "\", " + frame.getLineNumber() + "]");
        }
        return frames.toString();
    }
}
