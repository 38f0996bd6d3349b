using System.Collections.Generic;
using System.Text;

namespace Tickmesh
{
    /// <summary>Turns the game's names into strings, and allocates each only the first time.</summary>
    sealed class Names
    {
        /// <summary>More than a game declares. It bounds what a faulty server can make us keep.</summary>
        const int MaxCount = 16384;

        readonly Dictionary<ulong, string> known = new Dictionary<ulong, string>();

        /// <summary>From a C string.</summary>
        public unsafe string Get(byte* utf8)
        {
            // FNV-1a, whose 64 bits tell a few thousand names apart.
            ulong hash = 14695981039346656037;
            int length = 0;
            for (; utf8[length] != 0; length++)
                hash = unchecked((hash ^ utf8[length]) * 1099511628211);
            if (!known.TryGetValue(hash, out string name))
            {
                if (known.Count == MaxCount)
                    known.Clear();
                known[hash] = name = Encoding.UTF8.GetString(utf8, length);
            }
            return name;
        }
    }
}
