import java.util.concurrent.locks.LockSupport;

/** Two threads that allocate at different rates. One keeps objects for the collector to copy. */
public class Shop {
    static void start(String name, int size, int perTick, int kept) {
        new Thread(() -> {
            byte[][] recent = new byte[kept][];
            for (long count = 1; ; count++) {
                recent[(int) (count % kept)] = new byte[size];
                if (count % perTick == 0) {
                    LockSupport.parkNanos(10_000_000);
                }
            }
        }, name).start();
    }

    public static void main(String[] arguments) {
        start("checkout", 4000, 500, 10);
        start("session-cache", 200, 1000, 100_000);
        System.out.println("ready");
    }
}
