using System;
using System.Runtime.InteropServices;
using static Tickmesh.Native;
using static Tickmesh.TickmeshException;

namespace Tickmesh
{
    /// <summary>
    /// One player's session. Use it from one thread at a time. A call that the library refuses throws
    /// <see cref="TickmeshException"/>. Only members that say so allocate, and each of the game's names once.
    /// </summary>
    public sealed unsafe partial class Client : IDisposable
    {
        readonly ClientHandle handle;
        readonly Utf8Buffer argument = new Utf8Buffer(), eventText = new Utf8Buffer();
        readonly Names names = new Names();

        Client(ClientHandle handle) => this.handle = handle;

        /// <summary>Starts connecting with a token's raw bytes. Updates lead to Joined or Disconnected.</summary>
        public static Client Connect(World world, ReadOnlySpan<byte> token, Options options = default)
        {
            WorldHandle loaded = (world ?? throw new ArgumentNullException(nameof(world))).Handle;
            fixed (byte* bytes = &MemoryMarshal.GetReference(token))
            {
                Check(tickmesh_client_connect(
                    loaded, bytes, Size(token.Length), &options, Size(sizeof(Options)), out ClientHandle handle));
                return new Client(handle);
            }
        }

        /// <summary>
        /// The same for a client that downloads the worlds that are published, and plays on in them. With a null world, it
        /// downloads the server's first. The cache is a folder for the last few.
        /// </summary>
        public static Client ConnectFollowing(
            World world, ReadOnlySpan<byte> token, Options options = default, string cache = null)
        {
            World.CheckLibrary();
            fixed (byte* folder = cache == null ? default : new Utf8Buffer().EncodeName(cache))
            fixed (byte* bytes = &MemoryMarshal.GetReference(token))
            {
                Check(tickmesh_client_connect_following(
                    world?.Handle ?? new WorldHandle(), bytes, Size(token.Length), &options,
                    Size(sizeof(Options)), folder, out ClientHandle handle));
                return new Client(handle);
            }
        }

        /// <summary>The world that the player is in, as after WorldChanged. It allocates; dispose of it.</summary>
        public World GetWorld()
        {
            Check(tickmesh_client_world(handle, out WorldHandle world));
            return new World(world);
        }

        /// <summary>Whether a world is being downloaded, and how far that has come.</summary>
        public bool TryGetDownload(out ulong receivedBytes, out ulong totalBytes)
        {
            ulong received, total;
            Check(tickmesh_client_download(handle, &received, &total));
            receivedBytes = received;
            totalBytes = total;
            return total > 0;
        }

        /// <summary>Where the session is. Only an update or a disconnect changes it.</summary>
        public State State
        {
            get
            {
                State state;
                Check(tickmesh_client_state(handle, &state));
                return state;
            }
        }

        /// <summary>The statistics, in any state.</summary>
        public Stats Stats
        {
            get
            {
                Stats stats;
                Check(tickmesh_client_stats(handle, &stats, Size(sizeof(Stats))));
                return stats;
            }
        }

        /// <summary>Runs one frame: receives, predicts and sends. It throws once the session is over.</summary>
        public void Update(Controls controls) =>
            Check(tickmesh_client_update(handle, &controls, Size(sizeof(Controls))));

        /// <summary>Takes the next event. Take them all after each update.</summary>
        public bool TryPollEvent(out ClientEvent happened)
        {
            NativeEvent native;
            bool isHeld = false;
            try
            {
                // The text is the library's, so the client must outlive the copy.
                handle.DangerousAddRef(ref isHeld);
                Check(tickmesh_client_poll_event(handle, &native, Size(sizeof(NativeEvent))));
                Memory<byte> text = eventText.Take((int)native.TextLength);
                new ReadOnlySpan<byte>((void*)native.Text, text.Length).CopyTo(text.Span);
                bool isNamed = native.EventType == ClientEventType.Used || native.EventType == ClientEventType.Changed;
                happened = new ClientEvent(native, text, isNamed ? names.Get((byte*)native.Text) : null);
                return happened.Type != ClientEventType.None;
            }
            finally
            {
                if (isHeld)
                    handle.DangerousRelease();
            }
        }

        /// <summary>Queues a command for the game, while playing.</summary>
        public void SendCommand(string json, Delivery delivery = Delivery.Reliable) =>
            SendCommand(argument.Encode(json), delivery);

        /// <summary>Queues a command that is UTF-8 already, while playing.</summary>
        public void SendCommand(ReadOnlySpan<byte> json, Delivery delivery = Delivery.Reliable)
        {
            fixed (byte* bytes = &MemoryMarshal.GetReference(json))
                Check(tickmesh_client_send_command(handle, delivery, bytes, Size(json.Length)));
        }

        /// <summary>Answers <see cref="ClientEventType.NeedToken"/>.</summary>
        public void OfferToken(ReadOnlySpan<byte> token)
        {
            fixed (byte* bytes = &MemoryMarshal.GetReference(token))
                Check(tickmesh_client_offer_token(handle, bytes, Size(token.Length)));
        }

        /// <summary>Logs out. Events and statistics can still be read.</summary>
        public void Disconnect() => Check(tickmesh_client_disconnect(handle));

        /// <summary>Logs out and frees the client.</summary>
        public void Dispose() => handle.Dispose();
    }
}
