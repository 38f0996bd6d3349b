// The player's abilities, resources and modifiers, as its prediction has them. tickmesh.h documents each member.

#pragma warning disable CS0649 // The library fills these fields.

namespace Tickmesh
{
    /// <summary>An ability that the player has.</summary>
    public readonly struct AbilityState
    {
        public readonly string Name;
        public readonly bool IsReady;
        public readonly int Charges, MaxCharges;
        public readonly float CooldownLeftS, CooldownS, CastLeftS, CastTimeS;

        internal AbilityState(string name, NativeAbilityState native)
        {
            Name = name;
            IsReady = native.IsReady != 0;
            Charges = native.Charges;
            MaxCharges = native.MaxCharges;
            CooldownLeftS = native.CooldownLeftS;
            CooldownS = native.CooldownS;
            CastLeftS = native.CastLeftS;
            CastTimeS = native.CastTimeS;
        }
    }

    /// <summary>How much the player has of a resource, such as stamina or mana.</summary>
    public readonly struct ResourceState
    {
        public readonly string Name;
        public readonly float Amount, MaxAmount;

        internal ResourceState(string name, NativeResourceState native)
        {
            Name = name;
            Amount = native.Amount;
            MaxAmount = native.MaxAmount;
        }
    }

    /// <summary>One stack of a modifier that the player has.</summary>
    public readonly struct ModifierState
    {
        public readonly string Name;
        /// <summary>Infinite if it lasts until the rules remove it.</summary>
        public readonly float LeftS;
        public readonly bool Roots, Stuns, Mounts;

        internal ModifierState(string name, NativeModifierState native)
        {
            Name = name;
            LeftS = native.LeftS;
            Roots = native.Roots != 0;
            Stuns = native.Stuns != 0;
            Mounts = native.Mounts != 0;
        }
    }

    unsafe struct NativeAbilityState
    {
        public fixed byte Name[Native.NameCapacity];
        public uint IsReady;
        public int Charges, MaxCharges;
        public float CooldownLeftS, CooldownS, CastLeftS, CastTimeS;
    }

    unsafe struct NativeResourceState
    {
        public fixed byte Name[Native.NameCapacity];
        public float Amount, MaxAmount;
    }

    unsafe struct NativeModifierState
    {
        public fixed byte Name[Native.NameCapacity];
        public float LeftS;
        public uint Roots, Stuns, Mounts;
    }
}
