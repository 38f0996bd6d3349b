using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading;
using Tickmesh;

/// <summary>A session in haven, in which the player is teleported to open ground away from the others.</summary>
static class Abilities
{
    const int Frames = 500;

    public static void Run(byte[] token)
    {
        using World world = World.Load("haven");
        using Client client = Client.Connect(world, token, new Options { AbilityEvents = true, EntityEvents = true });
        Assert.That(!client.TryUseAbility("dash"), "no ability is used before joining");
        Assert.That(client.GetAbilities().IsEmpty && client.GetPlatforms().IsEmpty, "nothing is listed before joining");

        Await(client, it => it.Type == ClientEventType.Joined);
        Console.WriteLine("joined");
        Await(client, it => it is { Type: ClientEventType.Snapped, Cause: SnapCause.Teleport });
        Online.Until(client, () => client.TryGetPlayer(out Player me) && me.InControl && me.Grounded);
        TheGameIsDescribed(client);
        AWallStopsThePlayerUntilItMelts(client);

        Stats stats = client.Stats;
        Console.WriteLine($"checks={stats.Checks} corrections={stats.Corrections} abilities={stats.Abilities}");
    }

    static ClientEvent Await(Client client, Func<ClientEvent, bool> matches)
    {
        ClientEvent happened = default;
        Online.Until(client, () =>
        {
            while (client.TryPollEvent(out happened))
            {
                if (matches(happened))
                    return true;
            }
            return false;
        });
        return happened;
    }

    static void TheGameIsDescribed(Client client)
    {
        AbilityState dash = client.GetAbilities().ToArray().Single(it => it.Name == "dash");
        Assert.That(dash is { IsReady: true, Charges: 2, MaxCharges: 2, CooldownS: 2, CooldownLeftS: 0 }, "it dashes");
        Assert.That(client.GetResources() is [_, { Name: "mana", Amount: 100, MaxAmount: 100 }], "its mana is full");
        Assert.That(!client.TryUseAbility("no such ability"), "an unknown ability is not used");

        var names = client.GetPlatforms().ToArray().Select(platform => client.GetPlatformName(platform.Id));
        Assert.That(names.SequenceEqual(["carousel", "ferry", "lift"]), "the platforms are haven's");
        Assert.Fails(Status.NotFound, "platform 4", () => client.GetPlatformName(4));
        IReadOnlyList<Kind> kinds = client.GetKinds();
        Assert.That(kinds[0].CrouchHeightM == 1.1f, "players can crouch");
        Kind wolf = kinds.Single(kind => kind.Name == "wolf");
        Assert.That(wolf is { RadiusM: 0.35f, HeightM: 1, CrouchHeightM: 0 }, "a wolf has its own size");
        Assert.That(kinds.Single(kind => kind.IsProjectile).Name == "flame", "a flame flies");
        Assert.That(kinds.Single(kind => kind.IsSolid) is { Name: "ice", SolidMax.X: 2.5f }, "ice is solid");
    }

    static void AWallStopsThePlayerUntilItMelts(Client client)
    {
        IReadOnlyList<Kind> kinds = client.GetKinds();
        Entity wall = default;
        Assert.That(client.TryUseAbility("wall"), "the wall is ready");
        Await(client, it => it is { Type: ClientEventType.Used, Name: "wall" });
        Assert.That(!client.TryUseAbility("wall"), "the wall has a cooldown");
        Await(client, it =>
            it.Type == ClientEventType.Entered && client.TryGetEntity(it.Entity, out wall) && kinds[wall.Kind].IsSolid);

        AFrameMakesNoGarbage(client, new Controls { Forward = 1 });

        client.TryGetPlayer(out Player me);
        float gapM = me.ServerPosition.Z - wall.Pose.Position.Z;
        Assert.That(gapM is > 0.6f and < 0.8f, $"it has walked up to the wall, and is {gapM} m from its middle");
        Await(client, it => it.Type == ClientEventType.Left && it.Entity == wall.Id);
    }

    static void AFrameMakesNoGarbage(Client client, Controls controls)
    {
        var names = new HashSet<string>();
        long garbage = 0, counted = 0, flames = 0, uses = 0;
        controls.Look.Pitch = 1.2f;
        for (int frame = 0; frame <= Frames; frame++, Thread.Sleep(5))
        {
            // A name is allocated when it is first seen, and so is a function when it is first bound.
            (long before, int known) = (GC.GetAllocatedBytesForCurrentThread(), names.Count);
            client.TryUseAbility("fireball");
            client.Update(controls);
            while (client.TryPollEvent(out ClientEvent happened))
            {
                uses += happened.Type == ClientEventType.Used ? 1 : 0;
                names.Add(happened.Name);
            }
            flames += client.GetProjectiles().Length;
            _ = client.GetAbilities().Length + client.GetResources().Length + client.GetModifiers().Length;
            _ = client.GetPlatforms();
            if (frame > 0 && names.Count == known)
                (garbage, counted) = (garbage + GC.GetAllocatedBytesForCurrentThread() - before, counted + 1);
        }

        Console.WriteLine($"frames={counted} flames={flames} uses={uses} garbage_bytes={garbage}");
        Assert.That(counted > Frames - 10 && flames > 0 && uses >= 2, "the frames had projectiles and events");
        Assert.That(garbage == 0, "the frames made no garbage");
    }
}
