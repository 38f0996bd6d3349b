// The functions of tickmesh.h. Every argument is a handle, a pointer or plain data, so no call allocates.

using System;
using System.Numerics;
using System.Runtime.InteropServices;

namespace Tickmesh
{
    static unsafe class Native
    {
#if UNITY_IOS && !UNITY_EDITOR
        public const string Library = "__Internal";
#else
        public const string Library = "tickmesh_client";
#endif
        public const uint AbiVersion = 1;
        public const int MaxEntities = 2048, TextCapacity = 129, NameCapacity = 72;
        public const int MaxAbilities = 48, MaxResources = 8, MaxModifiers = 16;
        const CallingConvention Cdecl = CallingConvention.Cdecl;

        /// <summary>A size_t. Mono's own compiler has no nuint.</summary>
        public static UIntPtr Size(int size) => new UIntPtr((uint)size);

        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern uint tickmesh_abi_version();
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern IntPtr tickmesh_last_error();
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_world_load(byte* source, out WorldHandle world);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern void tickmesh_world_free(IntPtr world);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_world_from_pack(byte* pack, UIntPtr length, out WorldHandle world);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_world_data(WorldHandle world, byte* buffer, UIntPtr capacity, UIntPtr* length);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_world_triangles(
            WorldHandle world, byte* map, Vector3* corners, UIntPtr capacity, UIntPtr* count);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_world(ClientHandle client, out WorldHandle world);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_download(ClientHandle client, ulong* received, ulong* total);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_connect_following(
            WorldHandle world, byte* token, UIntPtr length, Options* options, UIntPtr size, byte* cache,
            out ClientHandle client);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_connect(
            WorldHandle world, byte* token, UIntPtr length, Options* options, UIntPtr size, out ClientHandle client);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern void tickmesh_client_free(IntPtr client);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_disconnect(ClientHandle client);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_update(ClientHandle client, Controls* controls, UIntPtr size);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_state(ClientHandle client, State* state);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_send_command(
            ClientHandle client, Delivery delivery, byte* json, UIntPtr length);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_offer_token(ClientHandle client, byte* token, UIntPtr length);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_poll_event(
            ClientHandle client, NativeEvent* happened, UIntPtr size);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_player(ClientHandle client, Player* player, UIntPtr size);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_stats(ClientHandle client, Stats* stats, UIntPtr size);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_map_name(
            ClientHandle client, byte* buffer, UIntPtr capacity, UIntPtr* length);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_is_door_open(ClientHandle client, byte* name, byte* isOpen);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_cast_ray(
            ClientHandle client, Vec3 origin, Vec3 direction, float rangeM, float* distanceM);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_entities(
            ClientHandle client, Entity* entities, UIntPtr size, UIntPtr capacity, UIntPtr* count);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_figures(
            ClientHandle client, Figure* figures, UIntPtr size, UIntPtr capacity, UIntPtr* count);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_entity(ClientHandle client, ulong id, Entity* entity, UIntPtr size);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_get_bool(ClientHandle client, ulong id, byte* name, byte* value);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_get_int(ClientHandle client, ulong id, byte* name, long* value);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_get_float(ClientHandle client, ulong id, byte* name, float* value);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_get_entity(ClientHandle client, ulong id, byte* name, ulong* value);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_get_text(
            ClientHandle client, ulong id, byte* name, byte* buffer, UIntPtr capacity, UIntPtr* length);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_kind_count(ClientHandle client, int* count);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_kind(ClientHandle client, int kind, NativeKind* info, UIntPtr size);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_kind_name(
            ClientHandle client, int kind, byte* buffer, UIntPtr capacity, UIntPtr* length);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_field(
            ClientHandle client, int kind, int field, NativeField* info, UIntPtr size);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_field_name(
            ClientHandle client, int kind, int field, byte* buffer, UIntPtr capacity, UIntPtr* length);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_use_ability(ClientHandle client, byte* name, byte* willStart);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_abilities(
            ClientHandle client, NativeAbilityState* abilities, UIntPtr size, UIntPtr capacity, UIntPtr* count);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_resources(
            ClientHandle client, NativeResourceState* resources, UIntPtr size, UIntPtr capacity, UIntPtr* count);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_modifiers(
            ClientHandle client, NativeModifierState* modifiers, UIntPtr size, UIntPtr capacity, UIntPtr* count);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_projectiles(
            ClientHandle client, Projectile* projectiles, UIntPtr size, UIntPtr capacity, UIntPtr* count);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_platforms(
            ClientHandle client, Platform* platforms, UIntPtr size, UIntPtr capacity, UIntPtr* count);
        [DllImport(Library, CallingConvention = Cdecl)]
        public static extern Status tickmesh_client_platform_name(
            ClientHandle client, int id, byte* buffer, UIntPtr capacity, UIntPtr* length);
    }

    /// <summary>A vector passed by value. Runtimes may keep <see cref="Vector3"/> in other registers than C.</summary>
    readonly struct Vec3
    {
        public readonly float X, Y, Z;

        public Vec3(Vector3 vector) => (X, Y, Z) = (vector.X, vector.Y, vector.Z);
    }

    sealed class WorldHandle : SafeHandle
    {
        public WorldHandle() : base(IntPtr.Zero, true) { }

        public override bool IsInvalid => handle == IntPtr.Zero;

        protected override bool ReleaseHandle()
        {
            Native.tickmesh_world_free(handle);
            return true;
        }
    }

    sealed class ClientHandle : SafeHandle
    {
        public ClientHandle() : base(IntPtr.Zero, true) { }

        public override bool IsInvalid => handle == IntPtr.Zero;

        protected override bool ReleaseHandle()
        {
            Native.tickmesh_client_free(handle);
            return true;
        }
    }
}
