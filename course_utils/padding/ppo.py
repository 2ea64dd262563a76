"""A small PPO for a LoRA policy: sample, score, update."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedTokenizerBase

from course_utils.core.arguments import require_count
from course_utils.core.batches import evaluating, without_dropout
from course_utils.core.generation import UNFILTERED, generate
from course_utils.core.prompts import Prompt, PromptFormat
from course_utils.padding import objectives
from course_utils.padding.rollouts import Rollout, make_rollout, score_rollout

Reward = Callable[[Sequence[Any], list[str]], Any]
"""Given the prompts and the texts of their responses, one number for each."""


@dataclass(frozen=True)
class PPOSettings:
    """The settings of `PPO`, with values that suit a short run on a small model."""

    max_new_tokens: int = 16
    temperature: float = 1.0
    learning_rate: float = 1e-3
    """For runs of a few dozen steps. A real run wants a tenth of it or less."""
    epochs: int = 2
    """Updates on each batch of responses."""
    kl_weight: float = 0.05
    discount: float = 1.0
    decay: float = 0.95
    clip: float = 0.2


@dataclass(frozen=True)
class Experience:
    """One batch of responses. But for `scores`, the tensors have the rollout's shape."""

    rollout: Rollout
    texts: list[str]
    scores: Tensor
    log_probs: Tensor
    """As generation sampled them."""
    reference_log_probs: Tensor
    values: Tensor

    @property
    def kl(self) -> Tensor:
        """For each response, an estimate of how far the policy has moved from the reference."""
        return (self.log_probs - self.reference_log_probs).sum(1)


class ValueHead(nn.Linear):
    """Guesses the reward to come. It reads the policy's states and does not train them."""

    def __init__(self, width: int):
        super().__init__(width, 1)
        for values in self.parameters():
            nn.init.zeros_(values)

    def forward(self, input: Tensor) -> Tensor:
        # GPT-2's states have a few huge coordinates, which would swamp the rest.
        return super().forward(nn.functional.layer_norm(input.detach().float(), input.shape[-1:]))


class PPO:
    """Proximal policy optimisation, one step at a time.

    `policy` is a PEFT decoder. With its adapter switched off, it is its own reference.
    `layout` may alter each rollout before it is scored. It is there to cause faults on purpose.
    """

    def __init__(
        self,
        policy: Any,
        tokenizer: PreTrainedTokenizerBase,
        reward: Reward,
        settings: PPOSettings | None = None,
        layout: Callable[[Rollout], Rollout] = lambda rollout: rollout,
    ):
        if not hasattr(policy, "peft_config") or policy.config.is_encoder_decoder:
            raise TypeError("The policy must be a decoder with an adapter. Call `get_peft_model`.")
        self.policy, self.tokenizer, self.reward, self.layout = policy, tokenizer, reward, layout
        self.settings = settings or PPOSettings()
        require_count("epochs", self.settings.epochs)
        self.format = PromptFormat(tokenizer, encoder_decoder=False, rendered=None)
        self.value_head = ValueHead(policy.get_output_embeddings().weight.shape[1]).to(
            policy.device
        )
        self.adapter = [values for values in policy.parameters() if values.requires_grad]
        self.optimizer = torch.optim.Adam(
            [*self.adapter, *self.value_head.parameters()], self.settings.learning_rate
        )

    def step(self, prompts: Sequence[Prompt]) -> dict[str, float]:
        """Sample a response to each prompt, update the policy, and return what to log."""
        return self.update(self.collect(prompts))

    def collect(self, prompts: Sequence[Prompt]) -> Experience:
        """Sample a response to each prompt and score it. No weight changes."""
        if isinstance(prompts, str) or not len(prompts):
            raise ValueError("`prompts` must be a list of one or more prompts.")
        queries, temperature = self.format.prompt_ids(list(prompts)), self.settings.temperature
        sampling: dict[str, Any] = {**UNFILTERED, "temperature": temperature, "log_probs": True}
        answers = generate(
            self.policy,
            self.tokenizer,
            queries,
            self.settings.max_new_tokens,
            len(queries),
            **sampling,
        )
        texts = [answer.text for answer in answers]
        scores = _checked(self.reward(prompts, texts), len(texts)).to(self.policy.device)
        # `generate` has ended each response already, and any id can pad.
        rollout = make_rollout(queries, [answer.ids for answer in answers], 0, ())
        rollout = self.layout(rollout).to(self.policy.device)
        sampled = [value for answer in answers for value in answer.log_probs or ()]
        with evaluating(self.policy):
            _, values = score_rollout(self.policy, rollout, temperature, self.value_head)
            with self.policy.disable_adapter():
                reference, _ = score_rollout(self.policy, rollout, temperature)
        log_probs = rollout.spread(scores.new_tensor(sampled))
        return Experience(rollout, texts, scores, log_probs, reference, values)

    def loss(self, experience: Experience) -> tuple[Tensor, Tensor]:
        """The loss, and each token's probability ratio, which is 1 before the first update."""
        settings, old, mask = self.settings, experience, experience.rollout.response_mask
        rewards = objectives.token_rewards(
            old.scores, old.log_probs, old.reference_log_probs, mask, settings.kl_weight
        )
        advantages = objectives.generalized_advantages(
            rewards, old.values, mask, settings.discount, settings.decay
        )
        log_probs, values = score_rollout(
            self.policy, old.rollout, settings.temperature, self.value_head
        )
        ratios = objectives.probability_ratios(log_probs, old.log_probs, mask)
        loss = objectives.policy_loss(
            ratios, objectives.whiten(advantages, mask), mask, settings.clip
        )
        loss += objectives.value_loss(
            values, old.values, advantages + old.values, mask, settings.clip
        )
        return loss, ratios.detach()

    def update(self, experience: Experience) -> dict[str, float]:
        """Train on one batch. `clipped before` is 0 unless sampling and scoring disagree."""
        shares, mask = [], experience.rollout.response_mask
        with without_dropout(self.policy):
            for _ in range(self.settings.epochs):
                loss, ratios = self.loss(experience)
                self.optimizer.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(self.adapter, 1.0, error_if_nonfinite=True)
                self.optimizer.step()
                shares.append(objectives.clipped_share(ratios, mask, self.settings.clip).item())
        return {
            "reward": experience.scores.mean().item(),
            "kl": experience.kl.mean().item(),
            "clipped before": shares[0],
            "clipped": sum(shares) / len(shares),
        }


def _checked(rewards: Any, count: int) -> Tensor:
    try:
        scores = torch.as_tensor(rewards, dtype=torch.float32).detach()
    except (TypeError, ValueError):
        raise ValueError(f"The reward must return numbers, not {rewards!r:.60}.") from None
    if scores.shape != (count,):
        raise ValueError(
            f"The reward has the shape {tuple(scores.shape)}. Return one number for each of the "
            f"{count} responses."
        )
    if len(wrong := (~scores.isfinite()).nonzero()):
        raise ValueError(f"The reward of response {int(wrong[0])} is {scores[wrong[0]].item()}.")
    return scores
