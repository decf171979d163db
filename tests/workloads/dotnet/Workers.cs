// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Threads that allocate on request and keep the runtime's own count of their bytes.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

static class Garbage
{
    static object sink;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Make(string kind, long count)
    {
        for (long i = 0; i < count; i++)
            sink = kind switch
            {
                "small" => new byte[8 + i % 200],
                "medium" => new byte[64_000],
                "large" => new byte[100_000 + i % 1000],
                "pinned" => GC.AllocateArray<byte>(3000, pinned: true),
                _ => throw new ArgumentException(kind),
            };
    }
}

// Waits in libc, because the runtime's own waits may allocate.
sealed unsafe class Gate
{
    const int SemaphoreBytes = 32;
    readonly void* semaphore = NativeMemory.AllocZeroed(SemaphoreBytes);

    [DllImport("libc")] static extern int sem_init(void* semaphore, int shared, uint value);
    [DllImport("libc")] static extern int sem_post(void* semaphore);
    [DllImport("libc")] static extern int sem_wait(void* semaphore);

    public Gate()
    {
        sem_init(semaphore, 0, 0);
        Open();
        Pass();
    }

    public void Open() => sem_post(semaphore);

    public void Pass()
    {
        while (sem_wait(semaphore) != 0) { }
    }
}

sealed unsafe class Worker
{
    public int Tid;
    public long Bytes;
    readonly Gate start = new(), done = new();
    Action job;

    [DllImport("libc")] public static extern int gettid();
    [DllImport("libc")] static extern int pthread_join(nuint thread, void** result);
    [DllImport("libc")]
    static extern int pthread_create(nuint* thread, void* attributes,
                                     delegate* unmanaged<nint, nint> run, nint argument);

    public static Worker Parked()
    {
        var worker = new Worker();
        new Thread(worker.Serve) { IsBackground = true }.Start();
        worker.Wait();
        return worker;
    }

    // A foreign thread is one that native code starts, and that only visits the runtime.
    public static Worker RunToExit(Action job, bool foreign)
    {
        var worker = new Worker { job = job };
        if (foreign)
        {
            nuint thread;
            pthread_create(&thread, null, &RunForeign, GCHandle.ToIntPtr(GCHandle.Alloc(worker)));
            pthread_join(thread, null);
        }
        else
        {
            var thread = new Thread(worker.Run);
            thread.Start();
            thread.Join();
        }
        return worker;
    }

    [UnmanagedCallersOnly]
    static nint RunForeign(nint worker)
    {
        ((Worker)GCHandle.FromIntPtr(worker).Target).Run();
        return 0;
    }

    public void Begin(Action next)
    {
        job = next;
        start.Open();
    }

    public void Wait() => done.Pass();

    void Run()
    {
        job?.Invoke();
        Tid = gettid();
        Bytes = GC.GetAllocatedBytesForCurrentThread();
    }

    void Serve()
    {
        for (;; start.Pass())
        {
            Run();
            done.Open();
        }
    }
}
