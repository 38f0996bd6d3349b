using System;
using System.Text;

namespace Tickmesh
{
    /// <summary>Something that happened. Its text lasts until the client's next poll.</summary>
    public readonly struct ClientEvent
    {
        readonly NativeEvent native;

        internal ClientEvent(NativeEvent native, ReadOnlyMemory<byte> utf8, string name)
        {
            this.native = native;
            Utf8 = utf8;
            Name = name;
        }

        /// <summary>What.</summary>
        public ClientEventType Type => native.EventType;
        /// <summary>For Game, its JSON. For Broadcast, Corrected and Disconnected, words.</summary>
        public ReadOnlyMemory<byte> Utf8 { get; }
        /// <summary>For Used, the ability. For Changed, the field. Otherwise null.</summary>
        public string Name { get; }
        /// <summary>For Entered, Left and Changed, which.</summary>
        public ulong Entity => native.Entity;
        /// <summary>For Zone, which.</summary>
        public ulong Zone => native.Zone;
        /// <summary>For Snapped, why.</summary>
        public SnapCause Cause => native.Cause;
        /// <summary>For Corrected, by how much.</summary>
        public double DistanceM => native.DistanceM;
        /// <summary>For Disconnected, why.</summary>
        public Reason Reason => native.Reason;
        /// <summary>For Disconnected, when another login may succeed, or zero if the server did not say.</summary>
        public TimeSpan RetryAfter => TimeSpan.FromSeconds(native.RetryAfterS);

        /// <summary>Allocates <see cref="Utf8"/> as a string.</summary>
        public string GetText() => Encoding.UTF8.GetString(Utf8.Span);
    }
}
