// The structs of tickmesh.h, field for field. The header documents each field.

using System;
using System.Numerics;

#pragma warning disable CS0649 // The library fills these fields.

namespace Tickmesh
{
    /// <summary>How to run a client. Zero is each field's default.</summary>
    public struct Options
    {
        public float ToleranceM, PatienceS;
        uint abilityEvents, entityEvents, crowds;

        /// <summary>Whether to report Used.</summary>
        public bool AbilityEvents { get => abilityEvents != 0; set => abilityEvents = value ? 1u : 0u; }
        /// <summary>Whether to report Entered, Left and Changed.</summary>
        public bool EntityEvents { get => entityEvents != 0; set => entityEvents = value ? 1u : 0u; }
        /// <summary>Whether to follow a crowd in tiers, so that GetFigures has all of it.</summary>
        public bool Crowds { get => crowds != 0; set => crowds = value ? 1u : 0u; }
    }

    /// <summary>Radians to the left of -Z, and above the horizon.</summary>
    public struct Look
    {
        public float Yaw, Pitch;

        public Look(float yaw, float pitch) => (Yaw, Pitch) = (yaw, pitch);
    }

    /// <summary>What the player wants in this frame. The default stands still.</summary>
    public struct Controls
    {
        public Buttons Buttons;
        public float Right, Forward;
        public Look Look;
        public Helm Helm;
        public Vector3 HelmVector;
        public Quaternion HelmRotation;
        uint crouch;

        /// <summary>Crouches, in a world that allows it. In water it dives.</summary>
        public bool Crouch { get => crouch != 0; set => crouch = value ? 1u : 0u; }
    }

    /// <summary>Where something is drawn: in metres, with +X right, +Y up and -Z forward.</summary>
    public readonly struct Pose
    {
        public readonly Vector3 Position;
        public readonly Quaternion Rotation;
        public readonly Vector3 Velocity;
    }

    /// <summary>The local player in this frame.</summary>
    public readonly struct Player
    {
        public readonly ulong Id, Ship, Zone;
        public readonly Pose Pose;
        public readonly Vector3 PredictedPosition, ServerPosition;
        public readonly Look ServerLook;
        public readonly Mode Mode;
        readonly uint inControl, grounded;
        public readonly uint DodgeTicks, CooldownTicks, Custom, NextInput, TickRate;
        public readonly float EyeHeightM, ShipSpeedMS, ShipAccelerationMS2, ShipRadiusM;
        public readonly Stance Stance;
        /// <summary>The id of the platform that it rides, or zero.</summary>
        public readonly int Platform;

        public bool InControl => inControl != 0;
        public bool Grounded => grounded != 0;
    }

    /// <summary>An entity in view, interpolated for this frame.</summary>
    public readonly struct Entity
    {
        public readonly ulong Id;
        /// <summary>An index into <see cref="Client.GetKinds"/>.</summary>
        public readonly int Kind;
        readonly uint isCharacter;
        public readonly Pose Pose;
        public readonly Stance Stance;
        /// <summary>The id of the platform that it rides, or zero.</summary>
        public readonly int Platform;

        public bool IsCharacter => isCharacter != 0;
    }

    /// <summary>An entity in view in any tier, for instanced drawing.</summary>
    public readonly struct Figure
    {
        public readonly ulong Id;
        /// <summary>An index into <see cref="Client.GetKinds"/>.</summary>
        public readonly int Kind;
        public readonly Tier Tier;
        public readonly Pose Pose;
        public readonly Stance Stance;
        public readonly int Badge;
    }

    /// <summary>A moving platform in this frame.</summary>
    public readonly struct Platform
    {
        /// <summary>Its place among its map's, counted from 1.</summary>
        public readonly int Id;
        public readonly Vector3 Position;
        public readonly Quaternion Rotation;
        public readonly Vector3 SolidMin, SolidMax;
    }

    /// <summary>A projectile in flight.</summary>
    public readonly struct Projectile
    {
        public readonly ulong Key, Entity, Shooter;
        /// <summary>An index into <see cref="Client.GetKinds"/>.</summary>
        public readonly int Kind;
        public readonly float RadiusM;
        public readonly Pose Pose;
    }

    /// <summary>Totals since the first spawn, and the present state of the link.</summary>
    public readonly struct Stats
    {
        public readonly ulong Ticks, Checks, Corrections, Snaps, Handoffs, Resumes, Snapshots, StarvedTicks;
        public readonly ulong BytesDown, BytesUp, Dropped;
        public readonly double PlayedS, DistanceM;
        public readonly float RoundTripS, DrawDelayS, MaxSnapshotGapS, LossDown, LossUp;
        public readonly uint BufferTicks;
        public readonly ulong Abilities, Surprises, RiddenTicks, WorldChanges;
    }

    readonly struct NativeEvent
    {
        public readonly ClientEventType EventType;
        public readonly SnapCause Cause;
        public readonly Reason Reason;
        public readonly uint RetryAfterS;
        public readonly ulong Zone;
        public readonly double DistanceM;
        public readonly IntPtr Text;
        public readonly UIntPtr TextLength;
        public readonly ulong Entity;
    }

    readonly struct NativeKind
    {
        public readonly Shape Shape;
        public readonly Vector3 HalfExtents;
        public readonly int FieldCount;
        public readonly float CrouchHeightM;
        public readonly uint IsProjectile, IsSolid;
        public readonly Vector3 SolidMin, SolidMax;
    }

    readonly struct NativeField
    {
        public readonly FieldType FieldType;
        public readonly uint OwnerOnly;
    }
}
