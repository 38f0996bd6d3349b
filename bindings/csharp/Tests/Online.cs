using System;
using System.Diagnostics;
using System.Linq;
using System.Numerics;
using System.Threading;
using Tickmesh;

/// <summary>A session in frontier, with another player in view.</summary>
static class Online
{
    const int Frames = 1_000;
    const string Say = "{\"say\":{\"text\":\"grüß\"}}";

    public static void Run(byte[] token)
    {
        Client client;
        using (World world = World.Load("frontier"))
            client = Client.Connect(world, token, new Options { Crowds = true });
        Assert.That(!client.TryGetPlayer(out _) && client.GetEntities().IsEmpty, "nothing is seen before joining");
        Assert.Fails(Status.WrongState, "not in the world", () => client.SendCommand(Say));

        Until(client, () => client.TryGetPlayer(out Player me) && client.TryGetEntity(me.Id, out _));
        Console.WriteLine("joined");
        Until(client, () => client.GetEntities().ToArray().Any(entity => entity.IsCharacter));
        var entities = client.GetEntities().ToArray().Select(it => (it.Id, it.Kind, Tier.Near, it.Pose.Position));
        var figures = client.GetFigures().ToArray().Select(it => (it.Id, it.Kind, it.Tier, it.Pose.Position));
        Assert.That(figures.SequenceEqual(entities), "outside a crowd the figures are the entities");
        TheGameIsDescribed(client);
        BadInputThrows(client);
        AFrameMakesNoGarbage(client);
        AShipFlies(client);
        LeavingIsFinal(client, token);
    }

    public static void Until(Client client, Func<bool> holds, Controls controls = default)
    {
        for (var clock = Stopwatch.StartNew(); !holds(); Thread.Sleep(5))
        {
            Assert.That(clock.Elapsed.TotalSeconds < 40, "the condition came to hold");
            client.Update(controls);
        }
    }

    static void TheGameIsDescribed(Client client)
    {
        Kind kind = client.GetKinds()[0];
        Assert.That(kind is { Name: "player", Shape: Shape.Character }, "the first kind is the player's");
        Assert.That(kind.Fields.Any(it => it is { Name: "gold", Type: FieldType.Int, OwnerOnly: true }), "it has gold");
        Assert.That(client.GetMapName() == "main" && !client.IsDoorOpen("north-west hut"), "the map is frontier's");
        Assert.That(client.CastRay(new Vector3(64, 3, 64), -Vector3.UnitY, 9) == 3, "a village is at height 0");

        client.TryGetPlayer(out Player me);
        Assert.That(client.TryGetText(me.Id, "name", out string name) && name == "Zoë", "text survives the trip");
        Assert.That(client.TryGetInt(me.Id, "health", out long health) && health > 0, "the player lives");
    }

    static void BadInputThrows(Client client)
    {
        client.TryGetPlayer(out Player me);
        Assert.Fails(Status.ShortBuffer, "1 chars", () => client.TryGetText(me.Id, "name", new char[1], out _));
        Assert.Fails(Status.WrongType, "Int", () => client.TryGetFloat(me.Id, "health", out _));
        Assert.Fails(Status.WrongType, "Int", () => client.TryGetBool(me.Id, "health", out _));
        Assert.Fails(Status.WrongType, "Int", () => client.TryGetEntityId(me.Id, "health", out _));
        Assert.Fails(Status.InvalidUtf8, "json", () => client.SendCommand(new byte[] { 0xFF }));
        Assert.Fails(Status.TooLarge, "800", () => client.SendCommand(new string(' ', 5_000), Delivery.Unreliable));
        Assert.Fails(Status.InvalidArgument, "finite", () => client.Update(new Controls { Forward = float.NaN }));
        Assert.Fails(Status.InvalidToken, "cut short", () => client.OfferToken(new byte[3]));
        Assert.Throws<ArgumentNullException>(() => client.SendCommand((string)null));
    }

    static void AFrameMakesNoGarbage(Client client)
    {
        Span<char> name = stackalloc char[Client.MaxTextLength];
        long before = 0, fields = 0, events = 0;
        // Frame 0 is not counted, since the runtime allocates when it first binds a function.
        for (int frame = 0; frame <= Frames; frame++)
        {
            client.Update(new Controls { Forward = 1, Look = new Look(frame / 20f, 0) });
            if (frame % 200 == 0)
                client.SendCommand(Say);
            while (client.TryPollEvent(out ClientEvent happened))
                events += frame > 0 && happened.Utf8.Span.IndexOf("grüß"u8) >= 0 ? 1 : 0;
            client.TryGetPlayer(out Player me);
            client.TryGetEntity(me.Id, out _);
            client.CastRay(UnityAxes.Convert(me.Pose.Position), Vector3.UnitX, 10);
            _ = (client.State, client.Stats, client.IsDoorOpen("north-west hut"));
            client.TryGetFloat(me.Id, "no such field", out _);
            foreach (ref readonly Entity entity in client.GetEntities())
            {
                fields += client.TryGetText(entity.Id, "name", name, out _) ? 1 : 0;
                fields += client.TryGetInt(entity.Id, "health", out _) ? 1 : 0;
            }
            Thread.Sleep(5);
            before = frame == 0 ? GC.GetAllocatedBytesForCurrentThread() : before;
        }
        long garbage = GC.GetAllocatedBytesForCurrentThread() - before;

        Console.WriteLine($"frames={Frames} fields={fields} events={events} garbage_bytes={garbage}");
        Assert.That(fields > Frames && events > 0, "the frames had entities and events");
        Assert.That(garbage == 0, "the frames made no garbage");
        client.GetMapName();
        Assert.That(GC.GetAllocatedBytesForCurrentThread() > before, "the counter sees an allocation");
    }

    static void AShipFlies(Client client)
    {
        Player me = default;
        client.SendCommand("\"call_ship\"");
        Until(client, () => client.TryGetPlayer(out me) && me.Mode == Mode.Seated);
        client.SendCommand("{\"fly\":true}");
        Until(client, () => client.TryGetPlayer(out me) && me.Mode == Mode.Flying);

        float startM = me.ServerPosition.Y;
        var climb = new Controls { Helm = Helm.Steer, HelmVector = new(0, 9, 0), HelmRotation = Quaternion.Identity };
        Until(client, () => client.TryGetPlayer(out me) && me.InControl && me.ServerPosition.Y > startM + 5, climb);
    }

    static void LeavingIsFinal(Client client, byte[] token)
    {
        Until(client, () => !client.TryPollEvent(out _));
        client.Disconnect();
        Assert.That(client.TryPollEvent(out ClientEvent last) && last.Reason == Reason.Left, "the last event says why");
        Assert.That(client.State == State.Disconnected && !client.TryPollEvent(out _), "nothing follows it");
        Assert.Fails(Status.WrongState, "is over", () => client.Update(default));
        Assert.Fails(Status.WrongState, "is over", () => client.OfferToken(token));
        Assert.Fails(Status.WrongState, "is over", () => client.GetMapName());
        client.Dispose();
        client.Dispose();
        Assert.Throws<ObjectDisposedException>(() => client.Update(default));
    }
}
