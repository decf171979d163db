// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
// Reads lines of "COMMAND AMOUNT", and answers each with the bytes that it allocated.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;

namespace Shop;

class Generic<T>
{
    public T Value;
    public long Padding;
}

// A Twice<T> is twice its size, and an object adds 16 bytes: the seven have 64 to 4,096.
struct Twice<T> { public T First, Second; }
struct Grown<T> { public Twice<T> Both; public Twice<long> Header; }
class Size64 { public Grown<Twice<long>> Body; }
class Size128 { public Grown<Grown<Twice<long>>> Body; }
class Size256 { public Grown<Grown<Grown<Twice<long>>>> Body; }
class Size512 { public Grown<Grown<Grown<Grown<Twice<long>>>>> Body; }
class Size1024 { public Grown<Grown<Grown<Grown<Grown<Twice<long>>>>>> Body; }
class Size2048 { public Grown<Grown<Grown<Grown<Grown<Grown<Twice<long>>>>>>> Body; }
class Size4096 { public Grown<Grown<Grown<Grown<Grown<Grown<Grown<Twice<long>>>>>>>> Body; }

static class Sites
{
    const int Small = 64, Large = 64 << 10, ArrayHeader = 24;
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;
    const MethodImplOptions Optimized = Apart | MethodImplOptions.AggressiveOptimization;

    static object sink;

    [MethodImpl(Apart)]
    static void SmallSite()
    {
        for (int i = 0; i < Large / Small; i++)
            sink = new Size64();
    }

    [MethodImpl(Apart)]
    static void LargeSite() => sink = new byte[Large - ArrayHeader];

    [MethodImpl(Optimized)]
    static void Doubling()
    {
        sink = new Size64();
        sink = new Size128();
        sink = new Size256();
        sink = new Size512();
        sink = new Size1024();
        sink = new Size2048();
        sink = new Size4096();
    }

    [MethodImpl(Apart)]
    static void Types()
    {
        // In runs, which the ticks of .NET 8 and 9 cannot step over.
        const int Run = 10000;

        for (int i = 0; i < Run; i++)
            sink = new byte[100];
        for (int i = 0; i < Run; i++)
            sink = new byte[10][];
        for (int i = 0; i < Run; i++)
            sink = new byte[10][,];
        for (int i = 0; i < Run; i++)
            sink = new Generic<int>();
        for (int i = 0; i < Run; i++)
            sink = new Generic<int>[10];
        for (int i = 0; i < Run; i++)
            sink = new Generic<int>[3, 3];
    }

    // Optimized, these three are too small to be given frame pointers.
    [MethodImpl(Optimized)]
    static object Inner() => new Size1024();

    [MethodImpl(Optimized)]
    static bool Middle() => Inner() != null;

    [MethodImpl(Optimized)]
    static int Outer() => Middle() ? 2 : 3;

    // The framework's methods come precompiled, and stay so while tiered compilation is off.
    [MethodImpl(Apart)]
    static void Precompiled() => sink = Convert.ToBase64String(new byte[3000]);

    [MethodImpl(Apart)]
    static int Recurse(int depth, Action site)
    {
        if (depth == 0)
            site();
        return depth == 0 ? 0 : Recurse(depth - 1, site) + 1;
    }

    // The runtime spells the type anew for each event.
    [MethodImpl(Apart)]
    static void LongName()
    {
        for (int i = 0; i < Large / 32; i++)
            sink = new Generic<Dictionary<string, List<Generic<int>>>>();
    }

    static Func<object> Emit()
    {
        var method = new DynamicMethod("Emitted", typeof(object), null);
        var code = method.GetILGenerator();
        code.Emit(OpCodes.Ldc_I4, 1000);
        code.Emit(OpCodes.Newarr, typeof(char));
        code.Emit(OpCodes.Ret);
        return method.CreateDelegate<Func<object>>();
    }

    static void Repeat(long times, Action work)
    {
        for (long i = 0; i < times; i++)
            work();
    }

    static void Shuffle(int units)
    {
        var turns = Enumerable.Range(0, 2 * units).ToArray();
        new Random(1).Shuffle(turns);
        foreach (int turn in turns)
            (turn % 2 == 0 ? (Action)SmallSite : LargeSite)();
    }

    static readonly Dictionary<string, Action<int>> Commands = new()
    {
        ["interleaved"] = units => Repeat(units, () => { SmallSite(); LargeSite(); }),
        ["phased"] = units => { Repeat(units, SmallSite); Repeat(units, LargeSite); },
        ["shuffled"] = Shuffle,
        ["small"] = units => Repeat(units, SmallSite),
        ["large"] = units => Repeat(units, LargeSite),
        ["doubling"] = rounds => Repeat(rounds, Doubling),
        ["types"] = rounds => Repeat(rounds, Types),
        ["frameless"] = rounds => Repeat(rounds, () => Outer()),
        ["precompiled"] = rounds => Repeat(rounds, Precompiled),
        ["deep"] = rounds => Repeat(rounds, () => Recurse(300, LargeSite)),
        ["nested"] = units => Repeat(units, () => Recurse(50, SmallSite)),
        ["long-name"] = units => Repeat(units, LongName),
        ["emitted"] = rounds => { var emitted = Emit(); Repeat(rounds, () => sink = emitted()); },
    };

    static void Main()
    {
        Console.WriteLine($"ready {Environment.ProcessId}");
        while (Console.ReadLine()?.Split() is [var command, var amount])
        {
            long before = GC.GetAllocatedBytesForCurrentThread();
            Commands[command](int.Parse(amount));
            Console.WriteLine(GC.GetAllocatedBytesForCurrentThread() - before);
        }
    }
}
