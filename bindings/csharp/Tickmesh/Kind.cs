using System.Collections.Generic;
using System.Numerics;

namespace Tickmesh
{
    /// <summary>One of the game's kinds of entity.</summary>
    public sealed class Kind
    {
        public string Name { get; internal set; }
        public Shape Shape { get; internal set; }
        /// <summary>Half the shape's size along each axis.</summary>
        public Vector3 HalfExtents { get; internal set; }
        public IReadOnlyList<Field> Fields { get; internal set; }
        /// <summary>For a character, the height of one who crouches. It is zero in a world where nobody can.</summary>
        public float CrouchHeightM { get; internal set; }
        /// <summary>Whether its entities are listed by <see cref="Client.GetProjectiles"/>.</summary>
        public bool IsProjectile { get; internal set; }
        /// <summary>Whether characters collide with its entities.</summary>
        public bool IsSolid { get; internal set; }
        /// <summary>The least corner of the box that holds what they collide with, before the entity's yaw.</summary>
        public Vector3 SolidMin { get; internal set; }
        /// <summary>The greatest corner of that box.</summary>
        public Vector3 SolidMax { get; internal set; }
    }

    /// <summary>A replicated field of a kind.</summary>
    public sealed class Field
    {
        public string Name { get; internal set; }
        public FieldType Type { get; internal set; }
        /// <summary>Whether only an entity's owner is told of it. Others read its initial value.</summary>
        public bool OwnerOnly { get; internal set; }
    }
}
