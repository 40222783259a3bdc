#nullable enable
using UnityEngine;

// In this namespace Player, Board and Quest are Questlog's, even if the game has classes of those names.
namespace Questlog.Samples
{
    /// <summary>Add it to an object in a scene, start `questlog up --config examples/questlog.yaml`, and press Play.</summary>
    public sealed class QuestBoard : MonoBehaviour
    {
        [SerializeField] private string url = "http://127.0.0.1:8080";
        [SerializeField] private string gameKey = "";

        private Player? player;
        private Board? board;

        private async void Start()
        {
            QuestlogClient questlog = QuestlogUnity.Create(new QuestlogOptions { Url = url, Key = gameKey });
            player = await questlog.PlayerAsync();
            ShowBoard(player);
        }

        private async void ShowBoard(Player viewer)
        {
            board = null;
            Quest[] offline = { new Quest { Id = "gather-wood", Type = "gather", Title = "Gather wood" } };
            board = await viewer.BoardAsync(new BoardRequest { Fallback = offline });
        }

        private void OnGUI()
        {
            if (player == null || board == null)
            {
                return;
            }
            foreach (string quest in player.Held)
            {
                if (GUILayout.Button("Finish " + quest))
                {
                    player.Submit(quest);
                }
            }
            foreach (Quest quest in board.Quests)
            {
                if (GUILayout.Button("Take: " + quest.Title))
                {
                    player.Accept(board, quest.Id);
                    ShowBoard(player);
                    return;
                }
            }
            if (GUILayout.Button("Other quests"))
            {
                ShowBoard(player);
            }
        }
    }
}
