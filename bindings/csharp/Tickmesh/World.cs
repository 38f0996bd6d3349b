using System;

namespace Tickmesh
{
    /// <summary>The level that a client predicts in. Any number of clients and threads may share one.</summary>
    public sealed class World : IDisposable
    {
        internal readonly WorldHandle Handle;

        World(WorldHandle handle) => Handle = handle;

        /// <summary>Loads "frontier", "haven", "field", or the path of a world file or a level. It blocks.</summary>
        public static unsafe World Load(string source)
        {
            uint version = Native.tickmesh_abi_version();
            if (version != Native.AbiVersion)
                throw new NotSupportedException($"the library has ABI {version}, not {Native.AbiVersion}");
            fixed (byte* bytes = new Utf8Buffer().EncodeName(source))
            {
                TickmeshException.Check(Native.tickmesh_world_load(bytes, out WorldHandle handle));
                return new World(handle);
            }
        }

        /// <summary>Frees the world. Its clients go on working.</summary>
        public void Dispose() => Handle.Dispose();
    }
}
