// What the application draws. A Try method is false unless playing, and for an entity or a field that is not there.
// It throws for a field of another type.

using System;
using System.Collections.Generic;
using System.Numerics;
using System.Text;
using static Tickmesh.Native;
using static Tickmesh.TickmeshException;

namespace Tickmesh
{
    public sealed unsafe partial class Client
    {
        /// <summary>A span of this many chars holds any text field.</summary>
        public const int MaxTextLength = TextCapacity - 1;

        readonly Entity[] entities = new Entity[MaxEntities];
        Platform[] platforms = new Platform[1];
        Figure[] figures = new Figure[1];
        Projectile[] projectiles = new Projectile[64];

        delegate Status Copier(byte* buffer, UIntPtr capacity, UIntPtr* length);

        /// <summary>Gets the local player.</summary>
        public bool TryGetPlayer(out Player player)
        {
            player = default;
            fixed (Player* to = &player)
                return Found(tickmesh_client_player(handle, to, Size(sizeof(Player))));
        }

        /// <summary>The entities in view, but not the player or projectiles. The next call overwrites them.</summary>
        public ReadOnlySpan<Entity> GetEntities()
        {
            UIntPtr count;
            fixed (Entity* to = entities)
                Check(tickmesh_client_entities(handle, to, Size(sizeof(Entity)), Size(MaxEntities), &count));
            return entities.AsSpan(0, (int)count);
        }

        /// <summary>Those and, with Options.Crowds, the far tier. The next call overwrites them.</summary>
        public ReadOnlySpan<Figure> GetFigures()
        {
            while (true)
            {
                UIntPtr count, size = Size(sizeof(Figure));
                Status status;
                fixed (Figure* to = figures)
                    status = tickmesh_client_figures(handle, to, size, Size(figures.Length), &count);
                if (!Grow(ref figures, status, (int)count))
                    return new ReadOnlySpan<Figure>(figures, 0, (int)count);
            }
        }

        /// <summary>Gets one entity in view, which may be the player's own or a projectile, in constant time.</summary>
        public bool TryGetEntity(ulong id, out Entity entity)
        {
            entity = default;
            fixed (Entity* to = &entity)
                return Found(tickmesh_client_entity(handle, id, to, Size(sizeof(Entity))));
        }

        /// <summary>The projectiles to draw in this frame. The next call overwrites them.</summary>
        public ReadOnlySpan<Projectile> GetProjectiles()
        {
            while (true)
            {
                UIntPtr count, size = Size(sizeof(Projectile));
                Status status;
                fixed (Projectile* to = projectiles)
                    status = tickmesh_client_projectiles(handle, to, size, Size(projectiles.Length), &count);
                if (!Grow(ref projectiles, status, (int)count))
                    return new ReadOnlySpan<Projectile>(projectiles, 0, (int)count);
            }
        }

        /// <summary>The platforms of the player's map, in order of id. The next call overwrites them.</summary>
        public ReadOnlySpan<Platform> GetPlatforms()
        {
            while (true)
            {
                UIntPtr count, size = Size(sizeof(Platform));
                Status status;
                fixed (Platform* to = platforms)
                    status = tickmesh_client_platforms(handle, to, size, Size(platforms.Length), &count);
                if (!Grow(ref platforms, status, (int)count))
                    return new ReadOnlySpan<Platform>(platforms, 0, (int)count);
            }
        }

        /// <summary>Allocates the name of a platform of the player's map, while playing.</summary>
        public string GetPlatformName(int id) =>
            Copy((to, size, length) => tickmesh_client_platform_name(handle, id, to, size, length));

        /// <summary>Gets a bool field.</summary>
        public bool TryGetBool(ulong id, string field, out bool value)
        {
            byte held = 0;
            fixed (byte* name = argument.EncodeName(field))
            {
                bool isFound = Found(tickmesh_client_get_bool(handle, id, name, &held));
                value = held != 0;
                return isFound;
            }
        }

        /// <summary>Gets an int field.</summary>
        public bool TryGetInt(ulong id, string field, out long value)
        {
            long held = 0;
            fixed (byte* name = argument.EncodeName(field))
            {
                bool isFound = Found(tickmesh_client_get_int(handle, id, name, &held));
                value = held;
                return isFound;
            }
        }

        /// <summary>Gets a float field.</summary>
        public bool TryGetFloat(ulong id, string field, out float value)
        {
            float held = 0;
            fixed (byte* name = argument.EncodeName(field))
            {
                bool isFound = Found(tickmesh_client_get_float(handle, id, name, &held));
                value = held;
                return isFound;
            }
        }

        /// <summary>Gets an entity field. Zero is no entity.</summary>
        public bool TryGetEntityId(ulong id, string field, out ulong value)
        {
            ulong held = 0;
            fixed (byte* name = argument.EncodeName(field))
            {
                bool isFound = Found(tickmesh_client_get_entity(handle, id, name, &held));
                value = held;
                return isFound;
            }
        }

        /// <summary>Copies a text field. See <see cref="MaxTextLength"/>.</summary>
        public bool TryGetText(ulong id, string field, Span<char> text, out int length)
        {
            byte* utf8 = stackalloc byte[TextCapacity];
            UIntPtr count;
            length = 0;
            fixed (byte* name = argument.EncodeName(field))
            {
                if (!Found(tickmesh_client_get_text(handle, id, name, utf8, Size(TextCapacity), &count)))
                    return false;
            }
            int needed = Encoding.UTF8.GetCharCount(utf8, (int)count);
            if (needed > text.Length)
                throw new TickmeshException(Status.ShortBuffer, $"the span holds {text.Length} chars of {needed}");
            length = needed == 0 ? 0 : Encoding.UTF8.GetChars(new ReadOnlySpan<byte>(utf8, (int)count), text);
            return true;
        }

        /// <summary>Allocates a text field as a string.</summary>
        public bool TryGetText(ulong id, string field, out string text)
        {
            Span<char> room = stackalloc char[MaxTextLength];
            text = TryGetText(id, field, room, out int length) ? room.Slice(0, length).ToString() : null;
            return text != null;
        }

        /// <summary>Whether a door can be passed, while playing. Doors far from the player read as closed.</summary>
        public bool IsDoorOpen(string door)
        {
            byte isOpen;
            fixed (byte* name = argument.EncodeName(door))
                Check(tickmesh_client_is_door_open(handle, name, &isOpen));
            return isOpen != 0;
        }

        /// <summary>How far a ray goes before anything solid or its range stops it, while playing.</summary>
        public float CastRay(Vector3 origin, Vector3 direction, float rangeM)
        {
            float distanceM;
            Check(tickmesh_client_cast_ray(handle, new Vec3(origin), new Vec3(direction), rangeM, &distanceM));
            return distanceM;
        }

        /// <summary>Allocates the name of the player's map, while playing. It changes only with a snap.</summary>
        public string GetMapName() => Copy((to, size, length) => tickmesh_client_map_name(handle, to, size, length));

        /// <summary>Allocates the game's kinds, while playing. A newer server may add some at the end.</summary>
        public IReadOnlyList<Kind> GetKinds()
        {
            int count;
            Check(tickmesh_client_kind_count(handle, &count));
            var kinds = new Kind[count];
            for (int kind = 0; kind < count; kind++)
                kinds[kind] = GetKind(kind);
            return kinds;
        }

        Kind GetKind(int kind)
        {
            NativeKind info;
            Check(tickmesh_client_kind(handle, kind, &info, Size(sizeof(NativeKind))));
            var fields = new Field[info.FieldCount];
            for (int field = 0; field < fields.Length; field++)
                fields[field] = GetField(kind, field);
            string name = Copy((to, size, length) => tickmesh_client_kind_name(handle, kind, to, size, length));
            return new Kind
            {
                Name = name, Shape = info.Shape, HalfExtents = info.HalfExtents, Fields = fields,
                CrouchHeightM = info.CrouchHeightM, IsProjectile = info.IsProjectile != 0,
                IsSolid = info.IsSolid != 0, SolidMin = info.SolidMin, SolidMax = info.SolidMax,
            };
        }

        Field GetField(int kind, int field)
        {
            NativeField info;
            Check(tickmesh_client_field(handle, kind, field, &info, Size(sizeof(NativeField))));
            string name = Copy((to, size, length) => tickmesh_client_field_name(handle, kind, field, to, size, length));
            return new Field { Name = name, Type = info.FieldType, OwnerOnly = info.OwnerOnly != 0 };
        }

        /// <summary>Makes room for a list that did not fit, and returns whether it has to be asked for again.</summary>
        static bool Grow<T>(ref T[] array, Status status, int count)
        {
            if (count > array.Length)
            {
                array = new T[2 * count];
                return true;
            }
            Check(status);
            return false;
        }

        string Copy(Copier copy)
        {
            // The first call only measures. If it fails for another reason, so does the second.
            UIntPtr length = UIntPtr.Zero;
            copy(null, UIntPtr.Zero, &length);
            fixed (byte* to = argument.Take((int)length + 1).Span)
            {
                Check(copy(to, Size((int)length + 1), &length));
                return Encoding.UTF8.GetString(to, (int)length);
            }
        }
    }
}
