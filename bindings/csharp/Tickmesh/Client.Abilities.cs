// What the player can do. Each list is empty unless playing, and the next call for it overwrites it.

using System;
using static Tickmesh.Native;
using static Tickmesh.TickmeshException;

namespace Tickmesh
{
    public sealed unsafe partial class Client
    {
        readonly AbilityState[] abilities = new AbilityState[MaxAbilities];
        readonly ResourceState[] resources = new ResourceState[MaxResources];
        readonly ModifierState[] modifiers = new ModifierState[MaxModifiers];

        /// <summary>Starts an ability with the next input. False if the player cannot start it now.</summary>
        public bool TryUseAbility(string ability)
        {
            byte willStart = 0;
            fixed (byte* name = argument.EncodeName(ability))
                return Found(tickmesh_client_use_ability(handle, name, &willStart)) && willStart != 0;
        }

        /// <summary>The abilities that the player has been granted, in the game's order.</summary>
        public ReadOnlySpan<AbilityState> GetAbilities()
        {
            NativeAbilityState* native = stackalloc NativeAbilityState[MaxAbilities];
            UIntPtr count, size = Size(sizeof(NativeAbilityState));
            Check(tickmesh_client_abilities(handle, native, size, Size(MaxAbilities), &count));
            for (int i = 0; i < (int)count; i++)
                abilities[i] = new AbilityState(names.Get(native[i].Name), native[i]);
            return new ReadOnlySpan<AbilityState>(abilities, 0, (int)count);
        }

        /// <summary>Every resource of the game, once the player has had an ability or a modifier.</summary>
        public ReadOnlySpan<ResourceState> GetResources()
        {
            NativeResourceState* native = stackalloc NativeResourceState[MaxResources];
            UIntPtr count, size = Size(sizeof(NativeResourceState));
            Check(tickmesh_client_resources(handle, native, size, Size(MaxResources), &count));
            for (int i = 0; i < (int)count; i++)
                resources[i] = new ResourceState(names.Get(native[i].Name), native[i]);
            return new ReadOnlySpan<ResourceState>(resources, 0, (int)count);
        }

        /// <summary>The player's modifiers, oldest first, with one for each stack.</summary>
        public ReadOnlySpan<ModifierState> GetModifiers()
        {
            NativeModifierState* native = stackalloc NativeModifierState[MaxModifiers];
            UIntPtr count, size = Size(sizeof(NativeModifierState));
            Check(tickmesh_client_modifiers(handle, native, size, Size(MaxModifiers), &count));
            for (int i = 0; i < (int)count; i++)
                modifiers[i] = new ModifierState(names.Get(native[i].Name), native[i]);
            return new ReadOnlySpan<ModifierState>(modifiers, 0, (int)count);
        }
    }
}
