using System;
using System.IO;
using System.Linq;
using Tickmesh;

/// <summary>A session in haven, of a client that has no world of its own.</summary>
static class Following
{
    public static void Run(byte[] token, string cache)
    {
        using Client client = Client.ConnectFollowing(null, token, cache: cache);
        Assert.Fails(Status.WrongState, "yet to download", () => client.GetWorld());
        Online.Until(client, () => client.State == State.Playing);

        bool hasChanged = false;
        while (client.TryPollEvent(out ClientEvent happened))
            hasChanged |= happened.Type == ClientEventType.WorldChanged;
        Assert.That(hasChanged && !client.TryGetDownload(out _, out _), "the download has ended, and was reported");

        using World served = client.GetWorld(), builtIn = World.Load("haven");
        using World cached = World.FromPack(File.ReadAllBytes(Directory.GetFiles(cache).Single()));
        Assert.That(served.GetTriangles("main").SequenceEqual(builtIn.GetTriangles("main")), "the level is haven's");
        Assert.That(served.GetData().Contains("\"sword\":5") && cached.GetData() == served.GetData(), "so is the data");
        Assert.Fails(Status.InvalidWorld, "no pack", () => World.FromPack(new byte[64]));
        Console.WriteLine("followed");
    }
}
