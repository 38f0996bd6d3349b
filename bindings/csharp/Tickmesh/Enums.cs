// The enums of tickmesh.h, which documents each value. A newer library may return values that are not listed.

using System;

namespace Tickmesh
{
    /// <summary>Why a call failed.</summary>
    public enum Status : uint
    {
        Ok, NullPointer, ShortBuffer, InvalidUtf8, InvalidArgument, InvalidToken, InvalidWorld, WrongState, NotFound,
        WrongType, TooLarge, Full, Panic,
    }

    /// <summary>Where a session is.</summary>
    public enum State : uint { Connecting, Playing, Disconnected }

    /// <summary>Whether a command may be lost.</summary>
    public enum Delivery : uint { Reliable, Unreliable }

    /// <summary>Who moves the player.</summary>
    public enum Mode : uint { Walking, Seated, Flying }

    /// <summary>How closely the client follows an entity.</summary>
    public enum Tier : uint { Near, Middle, Far }

    /// <summary>How a character holds itself.</summary>
    public enum Stance : uint { Standing, Crouching, Swimming, Climbing }

    /// <summary>Whether <see cref="Controls.HelmVector"/> is unused, a wanted velocity or the next position.</summary>
    public enum Helm : uint { None, Steer, Place }

    /// <summary>A kind's hit box.</summary>
    public enum Shape : uint { None, Character, Ball, Box }

    /// <summary>What a field holds.</summary>
    public enum FieldType : uint { Bool, Int, Float, Entity, Text }

    /// <summary>What happened.</summary>
    public enum ClientEventType : uint
    {
        None, Joined, Restarted, Resumed, NeedToken, Zone, Snapped, Corrected, Game, Broadcast, Disconnected,
        Used, Entered, Left, Changed, WaitingForWorld, WorldChanged,
    }

    /// <summary>Why the server put the player somewhere.</summary>
    public enum SnapCause : uint { Spawn, Teleport, Authority, Rejected, Recovery, Starved, Overrun }

    /// <summary>Why a session ended or never began.</summary>
    public enum Reason : uint
    {
        Unknown, Left, TimedOut, ProtocolMismatch, MovementMismatch, LevelMismatch, Replaced, SessionEnded, Full,
        Unavailable, ShuttingDown, Kicked, Banned, Maintenance, NoSuchCharacter, UnreadableCharacter, Violation,
        TooSlow, TokenExpired,
    }

    /// <summary>Movement reads the first three, and the rest are the game's.</summary>
    [Flags]
    public enum Buttons : uint
    {
        None = 0, Jump = 1, Sprint = 2, Dodge = 4,
        Game0 = 8 << 0, Game1 = 8 << 1, Game2 = 8 << 2, Game3 = 8 << 3, Game4 = 8 << 4, Game5 = 8 << 5, Game6 = 8 << 6,
        Game7 = 8 << 7, Game8 = 8 << 8, Game9 = 8 << 9, Game10 = 8 << 10, Game11 = 8 << 11, Game12 = 8 << 12,
    }
}
