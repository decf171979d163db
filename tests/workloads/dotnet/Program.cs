// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Obeys one command a line, and answers each with a line of JSON that holds the runtime's figures.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

static class Program
{
    const string Ten = "0123456789";
    const string Hundred = Ten + Ten + Ten + Ten + Ten + Ten + Ten + Ten + Ten + Ten;
    const string FiveHundred = Hundred + Hundred + Hundred + Hundred + Hundred;
    const string TwoThousand = FiveHundred + FiveHundred + FiveHundred + FiveHundred;

    // .NET 6 has this method, though its reference assemblies do not.
    static readonly Func<TimeSpan> TotalPause =
        typeof(GC).GetMethod("GetTotalPauseDuration").CreateDelegate<Func<TimeSpan>>();
    static readonly List<Worker> workers = new();
    static readonly List<object> kept = new();

    [DllImport("libc")] public static extern void exit(int status);

    static void Main()
    {
        // Binding exit() allocates, which must not happen after the count that it reports.
        Marshal.PrelinkAll(typeof(Program));
        Console.WriteLine($"ready {Environment.ProcessId}");
        while (Console.ReadLine() is string line)
            Console.WriteLine(Obey(line.Split(' ')));
    }

    static string Obey(string[] words)
    {
        int Number(int index) => int.Parse(words[index]);
        void Allocate() => Garbage.Make(words[1], Number(2));
        long began = Stopwatch.GetTimestamp();

        switch (words[0])
        {
        case "workers": // COUNT
            Repeat(Number(1), () => workers.Add(Worker.Parked()));
            return Bytes(workers);
        case "allocate": // KIND OBJECTS FIRST_WORKER WORKERS
            var busy = workers.GetRange(Number(3), Number(4));
            busy.ForEach(worker => worker.Begin(Allocate));
            busy.ForEach(worker => worker.Wait());
            return Bytes(workers);
        case "managed" or "foreign": // KIND OBJECTS THREADS
            return Bytes(Enumerable.Range(0, Number(3))
                             .Select(_ => Worker.RunToExit(Allocate, words[0] == "foreign")));
        case "garbage": // KIND OBJECTS
            Allocate();
            break;
        case "exit": // KIND OBJECTS; the status is a checksum of the main thread's bytes
            Allocate();
            exit((int)(GC.GetAllocatedBytesForCurrentThread() / 8 % 251));
            break;
        case "keep": // OBJECTS
            Keep(Number(1));
            break;
        case "collect": // GENERATION TIMES
            Repeat(Number(2), () => GC.Collect(Number(1)));
            break;
        case "background": // TIMES
            Repeat(Number(1), CollectInBackground);
            break;
        case "suspend": // TIMES; a precise total stops every thread, and collects nothing
            Repeat(Number(1), () => GC.GetTotalAllocatedBytes(precise: true));
            break;
        case "literal":
            return LiteralBetweenCollections().ToString();
        case "info":
            return Info(GC.GetGCMemoryInfo());
        case "pauses":
            break;
        default:
            throw new ArgumentException(words[0]);
        }
        return Pauses((Stopwatch.GetTimestamp() - began) * (1_000_000_000 / Stopwatch.Frequency));
    }

    // Nothing else is allocated between the last two collections.
    static int LiteralBetweenCollections()
    {
        for (int i = 0; i < 3; i++)
        {
            GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
            GC.WaitForPendingFinalizers();
        }
        int length = LongLiteral().Length;
        GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
        return length;
    }

    // A literal enters the NonGC heap when its method is compiled.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static string LongLiteral() =>
        TwoThousand + TwoThousand + TwoThousand + TwoThousand + TwoThousand;

    static void Repeat(int times, Action action)
    {
        for (int i = 0; i < times; i++)
            action();
    }

    static void Keep(int objects)
    {
        object[] chain = null;
        for (int i = 0; i < objects; i++)
            chain = new object[] { chain };
        kept.Add(chain);
        kept.Add(new byte[200_000]);
        kept.Add(GC.AllocateArray<byte>(30_000, pinned: true));
    }

    // The runtime may answer with a blocking collection instead, so this asks until it does not.
    static void CollectInBackground()
    {
        static long Last(GCKind kind) => GC.GetGCMemoryInfo(kind).Index;
        long background = Last(GCKind.Background);
        while (Last(GCKind.Background) == background)
        {
            long blocking = Last(GCKind.FullBlocking);
            GC.Collect(2, GCCollectionMode.Forced, blocking: false);
            while (Last(GCKind.Background) == background && Last(GCKind.FullBlocking) == blocking)
                Thread.Sleep(1);
        }
    }

    static string Bytes(IEnumerable<Worker> threads) =>
        $"[{string.Join(",", threads.Select(worker => $"[{worker.Tid},{worker.Bytes}]"))}]";

    static string Pauses(long elapsedNs) =>
        $"{{\"elapsed_ns\":{elapsedNs},\"pause_ns\":{TotalPause().Ticks * 100},\"collections\":" +
        $"[{GC.CollectionCount(0)},{GC.CollectionCount(1)},{GC.CollectionCount(2)}]}}";

    static string Info(GCMemoryInfo info)
    {
        var sizes = info.GenerationInfo.ToArray().Select(generation => generation.SizeAfterBytes);
        var pauses = info.PauseDurations.ToArray().Select(pause => pause.Ticks * 100);
        return $"{{\"survived_bytes\":{info.PromotedBytes},\"sizes\":[{string.Join(",", sizes)}]," +
               $"\"generation\":{info.Generation},\"pause_ns\":[{string.Join(",", pauses)}]}}";
    }
}
