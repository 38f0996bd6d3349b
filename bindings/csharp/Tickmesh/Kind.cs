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
        /// <summary>For a character, its capsule's radius: the kind's own, or else the players'. Otherwise 0.</summary>
        public float RadiusM => Shape == Shape.Character ? HalfExtents.X : 0;
        /// <summary>For a character, its standing height: the kind's own, or else the players'. Otherwise 0.</summary>
        public float HeightM => Shape == Shape.Character ? 2 * HalfExtents.Y : 0;
        public IReadOnlyList<Field> Fields { get; internal set; }
        /// <summary>
        /// For a character, the height of one who crouches. It is zero in a world where nobody can, and for a creature
        /// with a size of its own.
        /// </summary>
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
