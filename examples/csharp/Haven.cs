// Logs in to haven, dashes to the carousel and rides it for 10 s. Aboard, it crouches and throws fireballs, and then
// calls its mount. It keeps to C# 7, so that Mono's compiler builds it too.

using System;
using System.IO;
using System.Numerics;
using System.Threading;
using Tickmesh;

sealed class Haven
{
    readonly Client client;
    int carousel;
    // How often a game would have drawn each of these.
    int crouched, mounted, cooling, drained, ownFlames, otherFlames, crouchedRiders;

    Haven(Client client) => this.client = client;

    public static int Run(string tokenFile)
    {
        var options = new Options { AbilityEvents = true, EntityEvents = true };
        using (World world = World.Load("haven"))
        using (Client client = Client.Connect(world, File.ReadAllBytes(tokenFile), options))
            return new Haven(client).Play() ? 0 : 1;
    }

    bool Play()
    {
        var controls = new Controls();
        for (float riddenS = 0; riddenS < 10; Thread.Sleep(16))
        {
            client.Update(controls);
            if (!TakeEvents())
                return false;
            if (client.TryGetPlayer(out Player me))
            {
                riddenS = (float)client.Stats.RiddenTicks / me.TickRate;
                Draw(me);
                controls = Act(me, riddenS);
            }
        }
        Stats stats = client.Stats;
        Console.WriteLine($"checks={stats.Checks} corrections={stats.Corrections} abilities={stats.Abilities} " +
            $"ridden_ticks={stats.RiddenTicks} round_trip_ms={stats.RoundTripS * 1000:F0} " +
            $"loss_percent={(stats.LossDown + stats.LossUp) * 50:F0}");
        Console.WriteLine($"crouched={crouched} mounted={mounted} cooling={cooling} drained={drained} " +
            $"own_flames={ownFlames} other_flames={otherFlames} crouched_riders={crouchedRiders}");
        return true;
    }

    // Returns false once the session is over.
    bool TakeEvents()
    {
        while (client.TryPollEvent(out ClientEvent it))
        {
            switch (it.Type)
            {
                case ClientEventType.Joined: Join(); break;
                case ClientEventType.Used: Console.WriteLine($"used {it.Name}"); break;
                case ClientEventType.Entered: Console.WriteLine($"entered {it.Entity}"); break;
                case ClientEventType.Changed: Console.WriteLine($"changed {it.Name} of {it.Entity}"); break;
                case ClientEventType.Corrected: Console.WriteLine($"corrected {it.GetText()}"); break;
                case ClientEventType.Disconnected: Console.WriteLine($"disconnected: {it.GetText()}"); return false;
            }
        }
        return true;
    }

    void Join()
    {
        Console.WriteLine("joined");
        foreach (Platform platform in client.GetPlatforms())
        {
            if (client.GetPlatformName(platform.Id) == "carousel")
                carousel = platform.Id;
        }
    }

    Controls Act(Player me, float riddenS)
    {
        // Each rider takes the corner of the deck that its id gives, and looks up, so that its fireballs hit nobody.
        Platform deck = client.GetPlatforms()[carousel - 1];
        float turn = (me.Id % 4 + 0.5f) * MathF.PI / 2;
        Vector3 seat = Vector3.Transform(new Vector3(MathF.Sin(turn), 0, MathF.Cos(turn)) * 2, deck.Rotation);
        Vector3 way = deck.Position + seat - me.Pose.Position;
        var look = new Look(MathF.Atan2(-way.X, -way.Z), 1.5f);
        var controls = new Controls { Forward = way.Length() > 0.5f ? 1 : 0, Look = look };
        if (me.Platform != carousel)
        {
            if (me.InControl && cooling == 0)
                client.TryUseAbility("dash");
        }
        else if (riddenS < 7)
        {
            controls.Crouch = true;
            client.TryUseAbility("fireball");
        }
        else if (mounted == 0)
        {
            // Walking would end the cast.
            controls.Forward = 0;
            client.TryUseAbility("mount");
        }
        return controls;
    }

    // A game draws here what this only counts.
    void Draw(Player me)
    {
        crouched += me.Stance == Stance.Crouching ? 1 : 0;
        foreach (AbilityState ability in client.GetAbilities())
            cooling += ability.CooldownLeftS > 0 ? 1 : 0;
        foreach (ResourceState resource in client.GetResources())
            drained += resource.Amount < resource.MaxAmount ? 1 : 0;
        foreach (ModifierState modifier in client.GetModifiers())
            mounted += modifier.Name == "mounted" ? 1 : 0;
        foreach (Projectile projectile in client.GetProjectiles())
        {
            ownFlames += projectile.Shooter == me.Id ? 1 : 0;
            otherFlames += projectile.Shooter != me.Id ? 1 : 0;
        }
        foreach (Entity entity in client.GetEntities())
            crouchedRiders += entity.Platform == carousel && entity.Stance == Stance.Crouching ? 1 : 0;
    }
}
