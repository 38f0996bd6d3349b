// Logs in to frontier, says hello, and paces across the zone border at x = 0 for 30 s. See docs/clients.md.

using System;
using System.Collections.Generic;
using System.IO;
using System.Threading;
using Tickmesh;

if (args is not ([_] or ["haven", _]))
{
    Console.Error.WriteLine("usage: Example [haven] TOKEN_FILE");
    return 2;
}
try
{
    if (args.Length == 2)
        return Haven.Run(args[1]);
    using World world = World.Load("frontier");
    using Client client = Client.Connect(world, File.ReadAllBytes(args[0]));
    return Play(client);
}
catch (Exception error) when (error is TickmeshException or IOException)
{
    Console.Error.WriteLine($"error: {error.Message}");
    return 1;
}

static int Play(Client client)
{
    var controls = new Controls { Forward = 1, Look = new Look(MathF.PI / 2, 0) };
    var met = new HashSet<ulong>();
    while (client.Stats.PlayedS < 30)
    {
        client.Update(controls);
        while (client.TryPollEvent(out ClientEvent happened))
        {
            Console.WriteLine(happened.Type switch
            {
                ClientEventType.Joined => "joined",
                ClientEventType.Zone => $"zone {happened.Zone}",
                _ => $"{happened.Type} {happened.GetText()}",
            });
            if (happened.Type == ClientEventType.Disconnected)
                return 1;
        }
        if (client.TryGetPlayer(out Player me))
        {
            // A game draws me.Pose here. This one turns back when it is 15 m past the border.
            float x = me.Pose.Position.X;
            if (MathF.Abs(x) > 15)
                controls.Look.Yaw = MathF.CopySign(MathF.PI / 2, x);
            controls.Buttons = me.NextInput % 100 == 0 ? Buttons.Jump : Buttons.None;
        }
        foreach (ref readonly Entity entity in client.GetEntities())
        {
            if (entity.IsCharacter && met.Add(entity.Id) && client.TryGetText(entity.Id, "name", out string name))
            {
                Console.WriteLine($"met {name}");
                client.SendCommand("{\"say\":{\"text\":\"hello from C#\"}}");
            }
        }
        Thread.Sleep(16);
    }
    Stats stats = client.Stats;
    Console.WriteLine($"checks={stats.Checks} corrections={stats.Corrections} handoffs={stats.Handoffs} " +
        $"round_trip_ms={stats.RoundTripS * 1000:F0} loss_percent={(stats.LossDown + stats.LossUp) * 50:F0}");
    return 0;
}
