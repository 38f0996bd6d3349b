using System;
using System.Numerics;
using System.Runtime.InteropServices;
using System.Text;
using static Tickmesh.Native;
using static Tickmesh.TickmeshException;

namespace Tickmesh
{
    /// <summary>The level that a client predicts in. Any number of clients and threads may share one.</summary>
    public sealed unsafe class World : IDisposable
    {
        internal readonly WorldHandle Handle;

        internal World(WorldHandle handle) => Handle = handle;

        internal static void CheckLibrary()
        {
            uint version = tickmesh_abi_version();
            if (version != AbiVersion)
                throw new NotSupportedException($"the library has ABI {version}, not {AbiVersion}");
        }

        /// <summary>Loads "frontier", "haven", "field", or the path of a world file, level or pack. It blocks.</summary>
        public static World Load(string source)
        {
            CheckLibrary();
            fixed (byte* bytes = new Utf8Buffer().EncodeName(source))
            {
                Check(tickmesh_world_load(bytes, out WorldHandle handle));
                return new World(handle);
            }
        }

        /// <summary>Reads the bytes of a pack. It blocks.</summary>
        public static World FromPack(ReadOnlySpan<byte> pack)
        {
            CheckLibrary();
            fixed (byte* bytes = &MemoryMarshal.GetReference(pack))
            {
                Check(tickmesh_world_from_pack(bytes, Size(pack.Length), out WorldHandle handle));
                return new World(handle);
            }
        }

        /// <summary>The game data, as one JSON object. It allocates.</summary>
        public string GetData()
        {
            UIntPtr length = UIntPtr.Zero;
            // This call has no room, and only gives the length.
            tickmesh_world_data(Handle, null, UIntPtr.Zero, &length);
            byte[] json = new byte[(int)length + 1];
            fixed (byte* bytes = json)
                Check(tickmesh_world_data(Handle, bytes, Size(json.Length), &length));
            return Encoding.UTF8.GetString(json, 0, (int)length);
        }

        /// <summary>The corners of a map's triangles, three for each. It allocates.</summary>
        public Vector3[] GetTriangles(string map)
        {
            fixed (byte* name = new Utf8Buffer().EncodeName(map))
            {
                UIntPtr count;
                Check(tickmesh_world_triangles(Handle, name, null, UIntPtr.Zero, &count));
                var corners = new Vector3[(int)count];
                fixed (Vector3* first = corners)
                    Check(tickmesh_world_triangles(Handle, name, first, count, &count));
                return corners;
            }
        }

        /// <summary>Frees the world. Its clients go on working.</summary>
        public void Dispose() => Handle.Dispose();
    }
}
