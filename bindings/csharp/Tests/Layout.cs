using System;
using System.Linq;
using System.Reflection;
using System.Runtime.InteropServices;
using System.Text.RegularExpressions;
using Tickmesh;

/// <summary>Prints C that compiles only if every struct, enum and constant here matches tickmesh.h.</summary>
static class Layout
{
    const BindingFlags AllFields = BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic;

    public static void PrintAssertions()
    {
        Console.WriteLine("#include <tickmesh.h>");
        Equal("TICKMESH_ABI_VERSION", Native.AbiVersion);
        Equal("TICKMESH_MAX_ENTITIES", Native.MaxEntities);
        Equal("TICKMESH_TEXT_CAPACITY", Native.TextCapacity);
        Equal("TICKMESH_NAME_CAPACITY", Native.NameCapacity);
        Equal("TICKMESH_MAX_ABILITIES", Native.MaxAbilities);
        Equal("TICKMESH_MAX_RESOURCES", Native.MaxResources);
        Equal("TICKMESH_MAX_MODIFIERS", Native.MaxModifiers);
        // These are made from a native struct, and never cross the boundary themselves.
        Type[] copies = [typeof(ClientEvent), typeof(AbilityState), typeof(ResourceState), typeof(ModifierState)];
        var values = typeof(Client).Assembly.GetTypes().Where(type => type.IsValueType).Except(copies);
        Type[] types = values.Where(type => type.Namespace == "Tickmesh" && !type.IsNested).ToArray();
        Assert.That(types.Contains(typeof(Player)) && types.Contains(typeof(Status)), "structs and enums are found");
        foreach (Type type in types)
        {
            string name = Regex.Replace(type.Name, "^(Native|Client)", "");
            if (type.IsEnum)
                PrintEnum(type, name == "Buttons" ? "Button" : name);
            else
                PrintStruct(type, $"Tickmesh{name}");
        }
    }

    static void PrintEnum(Type type, string name)
    {
        foreach (object value in Enum.GetValues(type).Cast<object>().Where(value => !value.Equals(Buttons.None)))
        {
            string constant = Snake($"Tickmesh{name}{value}").ToUpperInvariant();
            Equal(Regex.Replace(constant, @"(.*_GAME)(\d+)", "($1 << $2)"), Convert.ToInt64(value));
        }
    }

    static void PrintStruct(Type type, string name)
    {
        Equal($"sizeof({name})", Marshal.SizeOf(type));
        foreach (FieldInfo field in type.GetFields(AllFields))
            Equal($"offsetof({name}, {Snake(field.Name)})", (long)Marshal.OffsetOf(type, field.Name));
    }

    static string Snake(string name) => Regex.Replace(name, "(?<!^)[A-Z]", "_$0").ToLowerInvariant();

    static void Equal(string inC, long value) => Console.WriteLine($"_Static_assert({inC} == {value}, \"{inC}\");");
}
